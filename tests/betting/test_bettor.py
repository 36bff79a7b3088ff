import io

import numpy as np
import pytest

from infobound.betting.bettor import Bettor, Round
from infobound.betting.games import ScoreGame
from infobound.files.folder import pack_arrays


@pytest.mark.parametrize("labelled", [False, True])
def test_a_saved_bettor_goes_on_as_if_it_had_never_stopped(labelled):
    rng = np.random.default_rng(0)
    forecast = ScoreGame(np.ones(3), 0).overall()
    rounds = [
        Round(forecast, rng.uniform(0.6, 1, 50), np.ones(50), rng.integers(0, 3, 50) if labelled else None)
        for _ in range(2)
    ]
    halfway = Bettor().step(rounds[0], 0.2, 0.05).settled()
    restored = Bettor.from_arrays(np.load(io.BytesIO(pack_arrays(halfway.to_arrays()))))
    ends = [each.step(rounds[1], 0.3, 0.05).settled() for each in (halfway, restored)]
    assert ends[0].lower(0.1) == ends[1].lower(0.1) > halfway.lower(0.1) > 0
