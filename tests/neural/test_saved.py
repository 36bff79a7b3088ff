from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from infobound import InputError, NotCertifiedError, load, plugin_mutual_information
from infobound.files.folder import read_folder
from infobound.neural import variational_ib
from infobound.neural.network import new_trunk

QUICK = {"rate_weights": [0.001, 0.1, 0.3], "epochs": 5, "batch_size": 64}


def law(result, X):
    return result._winner.law(result.inputs, result.inputs.rows(X), np.arange(len(X))).numpy()


@pytest.mark.parametrize("code", ["gaussian", "categorical"])
def test_the_winner_is_saved_alone_and_exactly(blobs, tmp_path, code):
    X, y = blobs
    result = variational_ib(X, y, floor=0.1, code=code, **QUICK | {"rate_weights": np.geomspace(0.01, 1, 9)})
    result.save(tmp_path)
    loaded = load(tmp_path)
    assert loaded.to_dict() == result.to_dict()
    assert [network.names for network in loaded._networks] == [[result.chosen]]
    assert np.array_equal(law(loaded, X), law(result, X))
    assert result.chosen in (tmp_path / "report.html").read_text()
    assert not np.array_equal(loaded.transform(X), load(tmp_path).transform(X))
    with pytest.raises(InputError, match="only the winner"):
        loaded.choose(result.selection.certified[1])
    with pytest.raises(InputError, match="already holds"):
        result.save(tmp_path)


def test_a_menu_of_image_encoders_keeps_every_choice(digits, tmp_path):
    images = np.repeat(digits[0][:400].reshape(-1, 8, 8, 1), 3, axis=3).astype(np.uint8)
    menu = variational_ib(
        images, digits[1][:400] % 2, shared=False, **QUICK | {"rate_weights": [0.001, 0.5], "epochs": 10}
    )
    menu.save(tmp_path)
    loaded = load(tmp_path)
    assert len(menu.selection.certified) == 2
    for name in menu.selection.certified:
        alone = np.concatenate([law(loaded.choose(name), row[None]) for row in images[:3]], axis=2)
        assert alone == pytest.approx(law(menu.choose(name), images[:3]), abs=1e-4)


def test_a_users_trunk_must_be_the_same_function(blobs, tmp_path):
    def trunk(width=8, activation=nn.Tanh):
        return nn.Sequential(nn.Linear(3, width), activation())

    result = variational_ib(*blobs, floor=0.02, trunk=trunk(), **QUICK)
    result.save(tmp_path)
    assert np.array_equal(law(load(tmp_path, trunk=trunk()), blobs[0]), law(result, blobs[0]))
    for wrong, message in [(None, "trunk="), (trunk(9), "layers"), (trunk(8, nn.ReLU), "other features")]:
        with pytest.raises(InputError, match=message):
            load(tmp_path, trunk=wrong)


def test_nothing_certified_saves_no_encoder(blobs, tmp_path):
    variational_ib(*blobs, floor=0.8, **QUICK).save(tmp_path)
    assert read_folder(tmp_path).names == ["plane.png", "report.html"]
    with pytest.raises(NotCertifiedError, match="2 classes"):
        load(tmp_path).transform(blobs[0])


def test_a_folder_saved_by_the_first_version_still_loads(blobs):
    X, y = blobs
    loaded = load(Path(__file__).parents[1] / "saved" / "variational")
    codes = loaded.transform(pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")}))
    assert plugin_mutual_information(codes, y) > loaded.selection.floor == 0.4


def test_the_default_image_network_keeps_the_layers_that_saved_folders_expect():

    layers = new_trunk(None, torch.zeros(1, 1, 28, 28))
    assert sum(parameter.numel() for parameter in layers.parameters()) == 402_208
