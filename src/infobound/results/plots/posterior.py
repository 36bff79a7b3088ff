"""Figures for tempered posteriors."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from infobound.data.checks import Array
from infobound.results.plots.style import blank

_MOST_EFFECTS = 25
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7")


def effects_figure(names: Sequence[str], means: Array, sds: Array, label: str) -> Figure:
    """The largest coefficients, with 95% intervals."""
    shown = np.argsort(-np.abs(means), kind="stable")[:_MOST_EFFECTS][::-1]
    figure = blank(7, 1 + 0.24 * len(shown))
    axes = figure.subplots()
    axes.axvline(0, color="grey", linewidth=1)
    axes.errorbar(
        means[shown], range(len(shown)), xerr=1.96 * sds[shown], fmt="o", color=_COLOURS[1], markersize=4
    )
    axes.set_yticks(range(len(shown)), [_drawable(names[index]) for index in shown], parse_math=False)
    axes.set(xlabel=label, ylim=(-0.7, len(shown) - 0.3))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _drawable(name: str) -> str:
    """Shortened, with "?" for what the font lacks. The table beside the figure has the full name."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties()))
    short = name if len(name) <= 40 else f"{name[:24]}…{name[-15:]}"
    return "".join(letter if font.get_char_index(ord(letter)) else "?" for letter in short)


def rates_figure(sizes: Sequence[int], panels: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """Each series times n, against n, so that a rate of 1/n is flat. A panel's first series is the truth."""
    figure = blank(9, 7)
    for axes, (title, series) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for (name, values), colour, marker in zip(
            series.items(), cycle(_COLOURS), cycle("os^Dv"), strict=False
        ):
            axes.semilogx(
                sizes, np.multiply(sizes, values), marker=marker, color=colour, markersize=4, label=name
            )
        axes.set(xlabel="Rows n", ylabel="n × divergence, nats", ylim=(0, 1.4 * axes.get_ylim()[1]))
        axes.set_title(title, fontsize="medium")
        axes.legend(frameon=False, fontsize="small", loc="upper left")
        axes.spines[["top", "right"]].set_visible(False)
    return figure
