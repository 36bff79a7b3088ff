"""Folders saved in earlier formats must open whole. Add to tests/saved; never regenerate it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.files import upgrades

SAVED = Path(__file__).parent / "saved"
ENCODERS = ["segments", "segments-linear", "rules", "columns", "bytes"]


@pytest.mark.parametrize("name", [*ENCODERS, "selection", "information", "check", "student"])
def test_the_statement_survives(name):
    certificate = json.loads((SAVED / name / "certificate.json").read_bytes())
    assert str(ib.load(SAVED / name)) == certificate["statement"]


@pytest.mark.parametrize("name", ENCODERS)
def test_the_codes_survive(name):
    expected = json.loads((SAVED / "codes.json").read_bytes())
    codes = ib.load(SAVED / name).transform(pd.DataFrame(expected["rows"]))
    assert np.asarray(codes).tolist() == expected[name]


def test_a_students_vectors_survive():
    expected = json.loads((SAVED / "codes.json").read_bytes())["student"]
    vectors = ib.load(SAVED / "student").transform(list(expected))
    np.testing.assert_allclose(vectors, list(expected.values()), atol=1e-4)


def test_requirements_of_format_1_name_their_metric():
    names = [("I(T;odd)", "nats"), ("I(T;high)", "nats"), ("recall@10", None)]
    old = {"format_version": 1, "requirements": [{"name": name, "unit": unit} for name, unit in names]}
    found = [(each["metric"], each["label"]) for each in upgrades.upgraded(old)["requirements"]]
    assert found[:2] == [("information", "odd"), ("information", "high")]
    assert found[2][0] == "recall"


def test_a_later_format_still_opens_the_first(monkeypatch):
    monkeypatch.setattr(upgrades, "STEPS", [*upgrades.STEPS, lambda record: {**record, "rows": 7}])
    assert ib.load(SAVED / "check").rows == 7
