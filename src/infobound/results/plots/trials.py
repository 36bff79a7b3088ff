"""Figures for repeated trials of selection rules."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from infobound.data.checks import Array
from infobound.results.plots.style import blank

_STYLES = (("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D"))
_BINS = 30
_FLOOR_LINE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
_INFORMATION = "I(T;Y), nats"


def joint_figure(
    outcomes: Mapping[str, Array],
    floor: float,
    cost_name: str,
    information_name: str = _INFORMATION,
    title: str = "",
) -> Figure:
    """Where each rule's answers fell, with both marginals. A rule's array has rows (information, cost)."""
    figure = blank(6.4, 4.8)
    axes = figure.subplot_mosaic([["top", "."], ["joint", "side"]], width_ratios=(5, 1), height_ratios=(1, 4))
    joint, top, side = axes["joint"], axes["top"], axes["side"]
    if title:
        figure.suptitle(title, fontsize="medium", parse_math=False)
    top.sharex(joint)
    side.sharey(joint)
    for (rule, points), (colour, marker) in zip(outcomes.items(), cycle(_STYLES)):
        distinct, counts = np.unique(points, axis=0, return_counts=True)
        information, cost = distinct.T
        joint.scatter(cost, information, s=25 * counts, c=colour, marker=marker, alpha=0.55, linewidths=0)
        joint.plot([], [], marker, color=colour, alpha=0.7, label=f"{rule}: {len(points)} answers")
    joint.axhline(floor, **_FLOOR_LINE, label=f"Floor {floor:.4g}")
    joint.margins(0.12)
    joint.set(xlabel=cost_name, ylabel=information_name)
    joint.ticklabel_format(useOffset=False)
    if not any(map(len, outcomes.values())):
        joint.set_xticks([])
    joint.set(xlim=joint.get_xlim(), ylim=joint.get_ylim())
    for points, (colour, _) in zip(outcomes.values(), cycle(_STYLES)):
        style: dict[str, Any] = {"bins": _BINS, "color": colour, "alpha": 0.55}
        top.hist(points[:, 1], range=joint.get_xlim(), **style)
        side.hist(points[:, 0], range=joint.get_ylim(), orientation="horizontal", **style)
    side.axhline(floor, **_FLOOR_LINE)
    top.set_axis_off()
    side.set_axis_off()
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure


def sequence_figure(table: pd.DataFrame, true: Array, chosen: object, floor: float, cost_name: str) -> Figure:
    """One run of IB-MHT: the front on the ranking rows, and where the tested candidates truly lie.

    ``table`` is that of a selection, and ``true`` has a row (information, cost) for each of its candidates.
    """
    figure = blank(8, 3.6)
    ranking, testing = figure.subplots(1, 2)
    (blue, _), (red, _), (green, _), _ = _STYLES
    front, passed = table["front"], table["passed"]
    estimated = table[["estimate", "cost"]].to_numpy()
    ranking.plot(*estimated[~front].T[::-1], ".", color="#9aa3ad", label="dominated")
    ranking.plot(*estimated[front].T[::-1], "o", color=green, markersize=4, label="Pareto front")
    ranking.set(title="(a) Ranking rows", ylabel=f"estimated {_INFORMATION}")
    testing.plot(*true[passed].T[::-1], "o", color=blue, markersize=4, label="passed")
    testing.plot(*true[table["tested"] & ~passed].T[::-1], "X", color=red, markersize=8, label="failed")
    testing.plot(*true[table["name"] == chosen].T[::-1], "*", color="#f0a202", markersize=14, label="chosen")
    testing.set(title="(b) Candidates tested", ylabel=f"true {_INFORMATION}")
    for axes in (ranking, testing):
        axes.axhline(floor, **_FLOOR_LINE, label=f"floor {floor:.4g}")
        axes.set_xlabel(cost_name)
        axes.legend(fontsize="small")
    return figure
