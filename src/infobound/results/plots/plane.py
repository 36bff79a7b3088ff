"""The information plane."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

BLUE, _RED, _GREY, _GOLD = "#2166ac", "#b2182b", "#9aa3ad", "#f0a202"
_MAX_NAME = 28


def drawable(name: str) -> str:
    """A short label. The bundled font has little beyond Latin, Greek and Cyrillic."""
    name = "".join(letter if " " <= letter < "\u0500" and letter.isprintable() else "□" for letter in name)
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 1]}…"


def information_plane(
    rows: Sequence[Mapping[str, Any]],
    chosen: Hashable | None,
    floor: float | None,
    cost_name: str,
    label: str,
) -> Figure:
    """``rows`` come cheapest first, with name, cost, estimate, front, tested, passed and perhaps lower."""
    figure = Figure(figsize=(8.5, 4.4), layout="constrained")
    axes = figure.subplots()

    def draw(name: str, shown: list[Mapping[str, Any]], height: str = "estimate", **style: Any) -> None:
        if shown:
            style = {"linestyle": "none", "markersize": 6, **style}
            axes.plot([row["cost"] for row in shown], [row[height] for row in shown], label=name, **style)

    front = [row for row in rows if row["front"]]
    draw("off the front", [row for row in rows if not row["front"]], marker=".", color=_GREY)
    draw("Pareto front", front, linestyle="-", marker="o", color=_GREY, markerfacecolor="white", linewidth=1)
    bounded = [row for row in front if row.get("lower") is not None]
    draw(
        "passed" if not bounded else "estimate",
        [row for row in front if row["passed"]],
        marker="o",
        color=BLUE,
    )
    draw("lower bound", bounded, "lower", marker="^", color=BLUE, markerfacecolor="white")
    if not bounded:
        draw(
            "failed",
            [r for r in front if r["tested"] and not r["passed"]],
            marker="X",
            color=_RED,
            markersize=9,
        )
    for row in rows:
        if chosen is not None and str(row["name"]) == str(chosen):
            draw(
                f"chosen: {drawable(str(chosen))}",
                [row],
                marker="*",
                color=_GOLD,
                markeredgecolor="black",
                markersize=17,
            )
    if floor is not None:
        axes.axhline(floor, color=_RED, linestyle="--", linewidth=1, label=f"floor {floor:.4g}", zorder=0)

    costs = [row["cost"] for row in rows]
    if min(costs) > 0 and max(costs) >= 16 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(base=2 if max(costs) <= 4096 * min(costs) else 10, numticks=14)
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(float(cost).is_integer() for cost in costs):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel(drawable(cost_name), parse_math=False)
    axes.set_ylabel(label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    for text in figure.legend(frameon=False, loc="outside right upper").get_texts():
        text.set_parse_math(False)
    return figure
