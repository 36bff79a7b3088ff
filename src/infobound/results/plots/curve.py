"""The picture of an information-bottleneck curve."""

import numpy as np
from matplotlib.figure import Figure

from infobound.data.checks import Array

_COSTS = {1.0: "Rate I(X;T)", 0.0: "Entropy H(T)"}


def curve_figure(
    betas: Array, cost: Array, relevance: Array, information: float, gamma: float, unit: str
) -> Figure:
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    order = np.argsort(betas)
    axes.axhline(information, color="0.5", linestyle="--", linewidth=1, label="I(X;Y), all there is to keep")
    axes.plot(cost[order], relevance[order], color="0.75", linewidth=1, zorder=1)
    points = axes.scatter(cost, relevance, c=betas, s=18, norm="symlog", zorder=3, clip_on=False)
    figure.colorbar(points, label="β", format="%g")
    axes.set_xlabel(f"{_COSTS.get(gamma, f'H(T) − {gamma:g} H(T|X)')}, {unit}")
    axes.set_ylabel(f"Relevance I(T;Y), {unit}")
    axes.set_xlim(left=0)
    axes.set_ylim(0, 1.06 * information or 1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    return figure
