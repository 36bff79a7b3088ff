"""Figures of tiers: their rates, their gains, actual against expected, and a monitor over time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from infobound.data.checks import Array
from infobound.results.plots.style import BLUE, GOLD, GREY, INK, RED, blank, canvas, drawable

Rows = Sequence[Mapping[str, Any]]

_WIDTH = 5.8
"""Inches. The text is then still legible on a phone."""
_MAX_TICKS = 12
_ACTUAL: dict[str, Any] = {"color": BLUE, "ecolor": INK, "label": "actual, with 95% interval"}
_OVERALL: dict[str, Any] = {"color": RED, "linestyle": "--", "linewidth": 1, "label": "all rows"}
_MOST_CONDITIONS, _LONGEST_CONDITION = 4, 40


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


def _reach(tiers: Rows) -> Array:
    """How far each interval reaches below and above the actual figure."""
    return np.abs([_column(tiers, "low"), _column(tiers, "high")] - _column(tiers, "actual"))


def _bars(axes: Axes, places: Array, tiers: Rows, width: float) -> None:
    axes.bar(places, _column(tiers, "actual"), width, yerr=_reach(tiers), **_ACTUAL)


def tier_bars(tiers: Rows, overall: float, heading: str, measure: str, rates: bool) -> Figure:
    figure, axes = canvas(_WIDTH, 3.2)
    _bars(axes, np.arange(len(tiers)), tiers, 0.7)
    axes.axhline(overall, **_OVERALL)
    _name_places(axes, [tier["tier"] for tier in tiers], heading)
    _measure(axes, measure, rates)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def rule_bars(tiers: Rows, rules: Sequence[str], overall: float, measure: str, rates: bool) -> Figure:
    """A bar beside each rule, from the first rule down."""
    conditions = [rule.split(" and ", _MOST_CONDITIONS - 1) for rule in rules]
    labels = ["\nand ".join(drawable(each, _LONGEST_CONDITION) for each in rule) for rule in conditions]
    lines = max(map(len, conditions))
    figure, axes = canvas(_WIDTH + 1, 1 + len(tiers) * (0.22 + 0.16 * lines))
    places = range(len(tiers))
    axes.barh(places, _column(tiers, "actual"), 0.6, xerr=_reach(tiers), **_ACTUAL)
    axes.axvline(overall, **_OVERALL)
    axes.set_yticks(places, labels, parse_math=False)
    axes.set_ylim(len(tiers) - 0.5, -0.5)
    axes.set_xlabel(drawable(measure, 40), parse_math=False)
    if rates:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    shares = axes.secondary_yaxis("right")
    shares.set_ticks(places, [f"{tier['share']:.0%} of rows" for tier in tiers], color="0.35")
    shares.tick_params(length=0)
    shares.spines[:].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def _bin_label(column: str, text: str) -> str:
    """A range of numbers already names its column."""
    named = f"{column} ≤ " in text or text.startswith(f"{column} > ")
    return drawable(text if named else f"{drawable(column, 20)}: {text}", _LONGEST_CONDITION)


def card_bars(bins: Rows) -> Figure:
    """The points of each bin of a scorecard, column by column."""
    figure, axes = canvas(_WIDTH + 1, 0.8 + 0.24 * len(bins))
    columns, places = list(dict.fromkeys(each["column"] for each in bins)), range(len(bins))
    colours = [(BLUE, GOLD)[columns.index(each["column"]) % 2] for each in bins]
    axes.bar_label(axes.barh(places, _column(bins, "points"), color=colours), padding=3)
    axes.set_yticks(places, [_bin_label(each["column"], each["bin"]) for each in bins], parse_math=False)
    axes.set_ylim(len(bins) - 0.4, -0.6)
    axes.set_xlabel("points")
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
    figure = blank(_WIDTH, 5.6)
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
