"""format_1.npz holds trees as format 1 saved them, awkward rows, and XGBoost 3.2's margins for those."""

from pathlib import Path

import numpy as np
import pytest

from infobound.decoders.boosting.xgboost_json import read_forest


@pytest.mark.parametrize("label", ["number", "two", "three"])
def test_the_margins_are_xgboosts_to_the_last_bit(label):
    with np.load(Path(__file__).with_name("format_1.npz")) as saved:
        forest = read_forest(saved[f"{label}.json"].tobytes(), saved["frame"], saved["levels"])
        np.testing.assert_array_equal(forest.margins(saved["rows"]), saved[label])
