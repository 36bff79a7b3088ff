"""Figures of information: against cost, along a bottleneck curve, and by column."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from infobound.data.checks import Array
from infobound.results.plots.style import BLUE, GOLD, GREY, RED, canvas, drawable

_COSTS = {1.0: "Rate I(X;T)", 0.0: "Entropy H(T)"}
_MAX_BARS = 20


def information_plane(
    rows: Sequence[Mapping[str, Any]],
    chosen: Hashable | None,
    floor: float | None,
    cost_name: str,
    label: str,
) -> Figure:
    """``rows`` come cheapest first, with name, cost, estimate, front, tested, passed and perhaps lower."""
    figure, axes = canvas(7.2, 3.8)

    def draw(name: str, shown: list[Mapping[str, Any]], height: str = "estimate", **style: Any) -> None:
        if shown:
            style = {"linestyle": "none", "markersize": 6, **style}
            axes.plot([row["cost"] for row in shown], [row[height] for row in shown], label=name, **style)

    front = [row for row in rows if row["front"]]
    draw("off the front", [row for row in rows if not row["front"]], marker=".", color=GREY)
    draw("Pareto front", front, linestyle="-", marker="o", color=GREY, markerfacecolor="white", linewidth=1)
    bounded = [row for row in front if row.get("lower") is not None]
    passed = [row for row in front if row["passed"]]
    failed = [row for row in front if row["tested"] and not row["passed"]]
    winner = [row for row in rows if chosen is not None and str(row["name"]) == str(chosen)]
    draw("estimate" if bounded else "passed", passed, marker="o", color=BLUE)
    draw("lower bound", bounded, "lower", marker="^", color=BLUE, markerfacecolor="white")
    draw("failed", [] if bounded else failed, marker="X", color=RED, markersize=9)
    draw(f"chosen: {drawable(str(chosen))}", winner, marker="*", color=GOLD, mec="black", markersize=17)
    if floor is not None:
        axes.axhline(floor, color=RED, linestyle="--", linewidth=1, label="floor", zorder=0)

    costs = [row["cost"] for row in rows]
    if min(costs) > 0 and max(costs) >= 16 * min(costs):
        axes.set_xscale("log")
        base = 2 if max(costs) <= 4096 * min(costs) else 10
        axes.xaxis.set_major_locator(LogLocator(base, numticks=14))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(float(cost).is_integer() for cost in costs):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel(drawable(cost_name), parse_math=False)
    axes.set_ylabel(label, parse_math=False)
    axes.grid(alpha=0.2)
    for text in figure.legend(frameon=False, loc="outside right upper").get_texts():
        text.set_parse_math(False)
    return figure


def gap_figure(codes: Mapping[float, Sequence[tuple[float, float]]], cost_name: str) -> Figure:
    """For each size of code: the bounds on the gap and on the share of each code of that size."""
    figure, axes = canvas(6.4, 3.8)
    shades = colormaps["viridis_r"](np.linspace(0.15, 1, len(codes)))
    for (size, bounds), shade in zip(codes.items(), shades, strict=True):
        axes.plot(*zip(*sorted(bounds), strict=True), marker="o", color=shade, label=f"{size:g}")
    axes.set(xlabel="gap between the groups, at most", ylabel="share kept, at least")
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.2)
    figure.legend(frameon=False, loc="outside right upper", title=cost_name)
    return figure


def curve_figure(
    betas: Array, cost: Array, relevance: Array, information: float, gamma: float, unit: str
) -> Figure:
    figure, axes = canvas(6.4, 4.2)
    order = np.argsort(betas)
    axes.axhline(information, color="0.5", linestyle="--", linewidth=1, label="I(X;Y), all there is to keep")
    axes.plot(cost[order], relevance[order], color="0.75", linewidth=1, zorder=1)
    points = axes.scatter(cost, relevance, c=betas, s=18, norm="symlog", zorder=3, clip_on=False)
    figure.colorbar(points, label="β", format="%g")
    axes.set_xlabel(f"{_COSTS.get(gamma, f'H(T) − {gamma:g} H(T|X)')}, {unit}")
    axes.set_ylabel(f"Relevance I(T;Y), {unit}")
    axes.set_xlim(left=0)
    axes.set_ylim(0, 1.06 * information or 1)
    axes.legend(loc="lower right", frameon=False)
    return figure


def information_bars(columns: Sequence[Mapping[str, Any]], unit: str) -> Figure:
    shown = columns[:_MAX_BARS]
    figure, axes = canvas(7.5, 1.3 + 0.26 * len(shown))
    places = range(len(shown))
    axes.barh(places, [each["estimate"] for each in shown], color=BLUE, alpha=0.3, label="estimate")
    axes.barh(places, [each["lower"] for each in shown], color=BLUE, label="lower bound")
    axes.set_yticks(places, [drawable(each["name"]) for each in shown], parse_math=False)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(f"information about the label ({unit})")
    figure.legend(frameon=False, loc="outside upper right", ncols=2)
    return figure
