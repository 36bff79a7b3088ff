import json

import pytest

from infobound.data.streams import Streams
from infobound.experiments.trials import Reproduction, Truth, conventional, run_trials
from infobound.results.page import Section
from infobound.results.plots.trials import joint_figure

TRUTH = Truth({"weak": 0.4, "good": 0.6, "large": 0.7}, {"weak": 1.0, "good": 3.0, "large": 9.0})


def test_rules_share_samples_that_differ_between_trials():
    choices = run_trials(lambda rng: rng.random(), {"a": str, "b": str}, 5, Streams(0, ""))
    assert choices["a"] == choices["b"]
    assert len(set(choices["a"])) == 5


def test_conventional_takes_the_cheapest_that_seems_to_meet_the_floor():
    assert conventional(TRUTH.information, TRUTH.cost, 0.5) == "good"
    assert conventional(TRUTH.information, TRUTH.cost, 0.8) is None


def test_outage_counts_all_trials_and_means_count_answers():
    assert TRUTH.summary(["weak", "good", None, None], 0.5) == pytest.approx(
        {
            "answered": 0.5,
            "outage": 0.25,
            "information mean": 0.5,
            "information sd": 0.1,
            "cost mean": 2.0,
            "cost sd": 1.0,
        }
    )


@pytest.mark.parametrize("choices", [[None, None], ["good", "good"], ["weak", "large"]])
def test_findings_are_saved_even_if_no_rule_answered(tmp_path, choices):
    figure = joint_figure({"rule": TRUTH.outcomes(choices), "silent": TRUTH.outcomes([None])}, 0.5, "bytes")
    summary = TRUTH.summary(choices, 0.5)
    Reproduction("Title", "Found.", [], {"joint": Section("Joint", figure=lambda: figure)}, summary).save(
        tmp_path
    )
    assert {path.name for path in tmp_path.iterdir()} == {"certificate.json", "joint.png", "report.html"}
    assert json.loads((tmp_path / "certificate.json").read_text())["cost mean"] == summary["cost mean"]
