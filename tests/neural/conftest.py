import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits


@pytest.fixture(autouse=True)
def seeded_trunks():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


@pytest.fixture(scope="session")
def digits():
    return load_digits(return_X_y=True)


@pytest.fixture(scope="session")
def blobs():
    """Two classes at ±2 along the first of three columns."""
    rng = np.random.default_rng(5)
    y = rng.integers(2, size=1200)
    return rng.normal(size=(1200, 3)) + np.outer(4 * y - 2, [1, 0, 0]), y
