"""Folders saved in format 2 must open whole. Never regenerate tests/saved-2, whose plots are thumbnails."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import infobound as ib

SAVED = Path(__file__).parent / "saved-2"
RECORDED = json.loads((SAVED / "codes.json").read_bytes())
POSTERIORS = ["negative-binomial", "multinomial"]


@pytest.mark.parametrize("name", [*RECORDED["folders"], "check", "monitoring", "gap", "scores"])
def test_the_statement_survives(name):
    certificate = json.loads((SAVED / name / "certificate.json").read_bytes())
    assert ib.load(SAVED / name).statement == certificate["statement"]


@pytest.mark.parametrize("name", RECORDED["folders"])
def test_the_codes_and_predictions_survive(name):
    result, expected = ib.load(SAVED / name), RECORDED["folders"][name]
    rows = pd.DataFrame(RECORDED["rows"])[result.columns]
    assert np.asarray(result.transform(rows)).tolist() == expected["codes"]
    if "predictions" in expected:
        assert np.asarray(result.predict(rows)).tolist() == expected["predictions"]


@pytest.mark.parametrize("name", POSTERIORS)
def test_a_posterior_survives(name):
    assert np.asarray(ib.load(SAVED / name).mean).tolist() == RECORDED[name]


def test_a_monitors_log_goes_on(tmp_path):
    monitor = ib.load(SAVED / "rules").monitor(shutil.copy(SAVED / "rules.log", tmp_path))
    assert monitor.status.statement == ib.load(SAVED / "monitoring").statement
    assert not monitor.update(pd.DataFrame(RECORDED["rows"]), name="June").alarm
