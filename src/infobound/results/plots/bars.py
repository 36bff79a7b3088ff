"""Information by column, as bars."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from infobound.results.plots.plane import BLUE, drawable

_MAX_BARS = 20


def information_bars(columns: Sequence[Mapping[str, Any]], unit: str) -> Figure:
    shown = columns[:_MAX_BARS]
    figure = Figure(figsize=(7.5, 1.3 + 0.26 * len(shown)), layout="constrained")
    axes = figure.subplots()
    places = range(len(shown))
    axes.barh(places, [each["estimate"] for each in shown], color=BLUE, alpha=0.3, label="estimate")
    axes.barh(places, [each["lower"] for each in shown], color=BLUE, label="lower bound")
    axes.set_yticks(places, [drawable(each["name"]) for each in shown], parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(f"information about the label ({unit})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper right", ncols=2)
    return figure
