from functools import partial
from itertools import product

import numpy as np
import pytest

import infobound as ib
from infobound.neural.text import models

REAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def texts():
    who = "doctor farmer pilot child singer judge baker sailor"
    did = "buys paints drops hides washes sells"
    what = "apples guitars trucks books kittens shoes diamonds computers flowers pizzas"
    sentences = [" ".join(words) for words in product(*map(str.split, (who, did, what)))]
    return np.random.default_rng(0).permutation(sentences).tolist()


@pytest.fixture(scope="session")
def teacher(tmp_path_factory):
    """The first two layers of a real model, as a local folder."""
    folder = tmp_path_factory.mktemp("teacher")
    models.save_model(models.load_backbone(REAL_MODEL, 2), folder)
    return str(folder)


@pytest.fixture(scope="session")
def student(teacher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    models.save_model(models.load_backbone(teacher, 1), folder)
    return str(folder)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def distill(teacher, student, cache):
    return partial(ib.neural.distill, teacher=teacher, student=student, cache=cache, device="cpu")
