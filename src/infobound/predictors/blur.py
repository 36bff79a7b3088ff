"""Let neighbouring bins of a number share their counts."""

import numpy as np
from scipy.special import ndtri

from infobound.data.checks import Array


def blur_kernel(sizes: Array, width: float) -> Array:
    """kernel[i, j] is the share of a row in bin i that counts for bin j. Each row sums to one.

    Bins lie at their ranks on a normal scale, and ``width`` is in its units. The kernel is balanced so that
    it leaves the bins' shares as they are.
    """
    shares = (sizes + 0.5) / (sizes + 0.5).sum()
    places = ndtri(np.cumsum(shares) - shares / 2)
    kernel = np.exp(-(((places[:, None] - places) / width) ** 2) / 2)
    scale = np.sqrt(shares)
    for _ in range(8):
        scale = np.sqrt(scale * shares / (kernel @ scale))
    kernel *= scale
    return kernel / kernel.sum(axis=1, keepdims=True)
