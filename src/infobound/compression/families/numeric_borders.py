"""The borders of segments for a label that is a number."""

import numpy as np

from infobound.compression.families.model import TableModel, joint_counts
from infobound.compression.families.runs import cuts_between
from infobound.data.checks import Array
from infobound.decoders.quantisers import fit_bins
from infobound.solvers.partitions import ordered_partitions


def numeric_borders(model: TableModel, sizes: list[int]) -> list[Array]:
    """For each of the rising ``sizes``, cuts on the model's prediction."""
    scores = model.out_of_fold
    fine = fit_bins(scores, [int(np.clip(len(scores) // 20, 8, 256))])[0](scores)
    levels = model.target.quantiser(int(np.clip(len(scores) // 200, 4, 64)))(model.target.values)
    runs = ordered_partitions(joint_counts(fine, levels, model.target.weights), sizes[-1])
    return [cuts_between(scores, runs[min(size, len(runs)) - 1][fine]) for size in sizes]
