"""Figures of tiers: their rates, their gains, actual against expected, and a monitor over time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from infobound.data.checks import Array
from infobound.results.plots.style import BLUE, GOLD, GREY, RED, canvas, drawable

Rows = Sequence[Mapping[str, Any]]

_WIDTH = 5.8
"""Inches. The text is then still legible on a phone."""
_MAX_TICKS = 12


def _column(rows: Rows, key: str) -> Array:
    return np.array([row[key] for row in rows], np.float64)


def _name_places(axes: Axes, names: Sequence[str], heading: str) -> None:
    places = range(0, len(names), 1 + (len(names) - 1) // _MAX_TICKS)
    shown = [drawable(names[at]) for at in places]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(places, shown, parse_math=False, **slant if sum(map(len, shown)) > 40 else {})
    axes.set_xlabel(heading)


def _measure(axes: Axes, measure: str, rates: bool) -> None:
    axes.set_ylabel(drawable(measure, 40), parse_math=False)
    axes.grid(axis="y", alpha=0.2)
    axes.set_axisbelow(True)
    if rates:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _bars(axes: Axes, places: Array, tiers: Rows, width: float) -> None:
    actual = _column(tiers, "actual")
    reach = np.abs([_column(tiers, "low"), _column(tiers, "high")] - actual)
    axes.bar(
        places, actual, width, yerr=reach, color=BLUE, ecolor="#1c2530", label="actual, with 95% interval"
    )


def tier_bars(tiers: Rows, overall: float, heading: str, measure: str, rates: bool) -> Figure:
    figure, axes = canvas(_WIDTH, 3.2)
    _bars(axes, np.arange(len(tiers)), tiers, 0.7)
    axes.axhline(overall, color=RED, linestyle="--", linewidth=1, label="all rows")
    _name_places(axes, [tier["tier"] for tier in tiers], heading)
    _measure(axes, measure, rates)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def gains_chart(curves: Mapping[str, tuple[Array, Array]], reached: str) -> Figure:
    """Each curve holds the shares of the rows and of the outcome, summed from the highest tier down."""
    figure, axes = canvas(_WIDTH, 3.8)
    for (name, (rows, outcome)), colour in zip(curves.items(), (BLUE, GOLD, RED, "#1b7837"), strict=False):
        axes.plot(
            [0, *rows],
            [0, *outcome],
            marker="o",
            markersize=4,
            color=colour,
            label=drawable(name),
            clip_on=False,
        )
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="picking at random")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="share of the rows, highest tier first")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _measure(axes, reached, True)
    for text in axes.legend(frameon=False, loc="lower right").get_texts():
        text.set_parse_math(False)
    return figure


def actual_against_expected(tiers: Rows, heading: str, measure: str, rates: bool) -> Figure:
    """Without labels it shows the tiers' shares."""
    figure, axes = canvas(_WIDTH, 3.2)
    places, labelled = np.arange(len(tiers)), "actual" in tiers[0]
    expected = _column(tiers, "expected" if labelled else "expected share")
    axes.bar(places - 0.2, expected, 0.4, color=GREY, label="expected")
    if labelled:
        _bars(axes, places + 0.2, tiers, 0.4)
    else:
        axes.bar(places + 0.2, _column(tiers, "share"), 0.4, color=BLUE, label="actual")
    _name_places(axes, [tier["tier"] for tier in tiers], heading)
    _measure(axes, measure if labelled else "share of the rows", rates or not labelled)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def over_time(batches: Rows, level: float, threshold: float, unit: str) -> Figure:
    figure = Figure(figsize=(_WIDTH, 5.6), layout="constrained")
    lead, evidence, stability = figure.subplots(3, sharex=True)
    places, alarms = np.arange(len(batches)), _column(batches, "alarm") > 0
    # Evidence grows without end after a change, so it is drawn only to a little beyond the threshold.
    capital = np.minimum(_column(batches, "evidence"), 2 * threshold)
    panels = (
        (lead, _column(batches, "extracted"), f"Lead over the base rate ({unit})", level, "saved level"),
        (evidence, capital, "Evidence of decay (log scale, capped)", threshold, "alarm"),
        (stability, _column(batches, "psi"), "Shift in the tiers' sizes (PSI)", 0.1, "worth a look"),
    )
    for axes, values, title, line, meaning in panels:
        drawn = np.isfinite(values)
        axes.plot(
            places[drawn], values[drawn], marker="o", markersize=4 if len(places) < 60 else 0, color=BLUE
        )
        axes.axhline(line, color=RED, linestyle="--", linewidth=1, label=meaning)
        if alarms.any():
            axes.axvspan(alarms.argmax() - 0.5, len(places) - 0.5, color=RED, alpha=0.08, linewidth=0)
        axes.set_title(title, loc="left", fontsize="medium")
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, borderpad=0.2)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.2)
    stability.set_xlim(-0.5, len(places) - 0.5)
    _name_places(stability, [batch["name"] for batch in batches], "batch")
    return figure
