"""Figures for repeated trials of selection rules."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from infobound.data.checks import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLES = (("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D"))
_BINS = 30
_INFORMATION = "I(T;Y), nats"


def joint_figure(
    outcomes: Mapping[str, Array],
    floor: float,
    cost_name: str,
    information_name: str = _INFORMATION,
    title: str = "",
) -> "Figure":
    """Where each rule's answers fell, with both marginals. A rule's array has rows (information, cost)."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.8), layout="constrained")
    axes = figure.subplot_mosaic([["top", "."], ["joint", "side"]], width_ratios=(5, 1), height_ratios=(1, 4))
    joint, top, side = axes["joint"], axes["top"], axes["side"]
    if title:
        figure.suptitle(title, fontsize="medium", parse_math=False)
    top.sharex(joint)
    side.sharey(joint)
    everything = np.concatenate(list(outcomes.values()))
    for (rule, points), (colour, marker) in zip(outcomes.items(), cycle(_STYLES)):
        distinct, counts = np.unique(points, axis=0, return_counts=True)
        joint.scatter(
            distinct[:, 1], distinct[:, 0], s=25 * counts, c=colour, marker=marker, alpha=0.55, linewidths=0
        )
        joint.plot([], [], marker, color=colour, alpha=0.7, label=f"{rule}: {len(points)} answers")
    joint.axhline(floor, color="black", linestyle="--", linewidth=1, label=f"Floor {floor:.4g}")
    joint.margins(0.12)
    joint.set(xlabel=cost_name, ylabel=information_name)
    joint.ticklabel_format(useOffset=False)
    if not len(everything):
        joint.set_xticks([])
    joint.set(xlim=joint.get_xlim(), ylim=joint.get_ylim())
    for points, (colour, _) in zip(outcomes.values(), cycle(_STYLES)):
        top.hist(points[:, 1], _BINS, range=joint.get_xlim(), color=colour, alpha=0.55)
        side.hist(
            points[:, 0], _BINS, range=joint.get_ylim(), color=colour, alpha=0.55, orientation="horizontal"
        )
    side.axhline(floor, color="black", linestyle="--", linewidth=1)
    top.set_axis_off()
    side.set_axis_off()
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure


def sequence_figure(
    estimated: Array, true: Array, marks: Mapping[str, Array], floor: float, cost_name: str
) -> "Figure":
    """One run of IB-MHT: the front on the ranking rows, and where the tested candidates truly lie.

    Both arrays have a row (information, cost) for each candidate. ``marks`` holds a mask for each of
    "front", "passed", "failed" and "chosen".
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    ranking, testing = figure.subplots(1, 2)
    (blue, _), (red, _), (green, _), _ = _STYLES
    ranking.plot(*estimated[~marks["front"]].T[::-1], ".", color="#9aa3ad", label="dominated")
    ranking.plot(*estimated[marks["front"]].T[::-1], "o", color=green, markersize=4, label="Pareto front")
    ranking.set(title="(a) Ranking rows", ylabel=f"estimated {_INFORMATION}")
    for name, marker, colour, size in (
        ("passed", "o", blue, 4),
        ("failed", "X", red, 8),
        ("chosen", "*", "#f0a202", 14),
    ):
        testing.plot(*true[marks[name]].T[::-1], marker, color=colour, markersize=size, label=name)
    testing.set(title="(b) Candidates tested", ylabel=f"true {_INFORMATION}")
    for axes in (ranking, testing):
        axes.axhline(floor, color="black", linestyle="--", linewidth=1, label=f"floor {floor:.4g}")
        axes.set_xlabel(cost_name)
        axes.legend(fontsize="small")
    return figure
