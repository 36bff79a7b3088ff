import numpy as np
import pytest

import infobound as ib


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, 1.5 * X[:, 0] + rng.logistic(size=rows) > 1.5


@pytest.mark.parametrize(
    ("asked", "guessing"), [({"min_auc": 0.85}, 0.5), ({"min_accuracy": 0.85}, 0.6), ({"floor": 0.15}, 0.002)]
)
@pytest.mark.parametrize("rows", [60, 120, 250])
def test_no_level_is_offered_that_guessing_would_reach(rows, asked, guessing):
    selection = ib.compress(*table(rows, seed=0), **asked).selection
    shown = [each.level for each in selection.fallback.requirements] if selection.fallback else []
    offered = [level for level in (*shown, selection.supported_floor) if level is not None]
    assert not selection.certified
    assert all(level > guessing for level in offered)


def test_a_useful_level_is_still_suggested():
    assert 0.6 < ib.compress(*table(2000, seed=0), min_auc=0.97).selection.supported_floor < 0.85


@pytest.mark.parametrize(
    ("asked", "name", "better"),
    [
        ({"min_auc": 0.7}, "AUC", 1),
        ({"within": {"auc": 0.1}}, "AUC", 1),
        ({"within": {"brier": 0.05}}, "Brier", -1),
    ],
)
def test_the_plot_shows_what_was_asked_for(asked, name, better):
    [axes] = ib.compress(*table(2000, seed=0), **asked).plot().axes
    lines = {line.get_label().split(":")[0]: line.get_ydata()[0] for line in axes.lines}
    assert name in axes.get_ylabel()
    assert 0 < better * (lines["chosen"] - lines["floor"]) < 0.15
