import numpy as np
import pytest
from scipy.special import expit, softmax

from infobound.data.streams import Streams
from infobound.decoders.calibration import calibrate
from infobound.decoders.quantisers import medians_by
from infobound.decoders.targets import Target


def fitted(kind, rng):
    scores = rng.normal(size=1500)
    if kind == "number":
        return calibrate(scores, Target("numeric", scores + rng.normal(size=1500), Streams.of(0)), 1000)[0]
    y = (rng.random(1500) < expit(2 * scores)).astype(int)
    return calibrate(scores, Target("class", y, Streams.of(0)), 1000, probabilities=False)[0]


@pytest.mark.parametrize("kind", ["classes", "number"])
@pytest.mark.parametrize("seed", range(5))
def test_ceilings_hold_for_scores_that_were_never_seen(kind, seed):
    rng = np.random.default_rng(seed)
    calibration, cuts, scores = fitted(kind, rng), np.sort(rng.normal(size=6)), rng.standard_cauchy(5000)
    laws, (least, most) = calibration.laws(scores), calibration.bounds()
    np.testing.assert_allclose(laws.sum(axis=1), 1)
    assert (laws <= calibration.ceilings(cuts)[np.searchsorted(cuts, scores)] + 1e-12).all()
    assert ((least - 1e-12 <= laws) & (laws <= most + 1e-12)).all()
    assert least.min() > 0


def test_an_overconfident_model_of_many_classes_is_tempered():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 5))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    calibration = calibrate(softmax(2 * logits, axis=1), Target("class", y, Streams.of(0)), 1000)[0]
    assert np.abs(calibration.laws(softmax(2 * logits, axis=1)) - softmax(logits, axis=1)).max() < 0.03


def test_medians_follow_the_weights():
    codes, values = np.array([0, 0, 0, 2, 2, 2]), np.array([3.0, 1, 2, 7, 8, 9])
    assert medians_by(codes, values).tolist() == [2, 5, 8]
    assert medians_by(codes, values, np.array([5.0, 1, 1, 5, 1, 1])).tolist() == [3, 5, 7]
