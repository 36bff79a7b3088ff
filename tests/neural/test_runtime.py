import numpy as np
import pytest
import torch

from infobound import InputError
from infobound.data.streams import Streams
from infobound.neural.runtime import Checkpoint, check_finite, choose_device, full_precision, seeded

CPU = torch.device("cpu")


def test_checkpoint_restores_an_optimiser_exactly(tmp_path):
    layer = torch.nn.Linear(3, 2)
    optimiser = torch.optim.AdamW(layer.parameters())
    layer(torch.ones(3)).sum().backward()
    optimiser.step()
    state = {"epoch": 3, "tied": [layer.weight, layer.weight], "optimiser": optimiser.state_dict()}
    checkpoint = Checkpoint.of(tmp_path / "new" / "run", Streams(0, "data"), {"epochs": 5})
    assert checkpoint.load() is None
    checkpoint.save(state)
    loaded = checkpoint.load()
    assert loaded["epoch"] == 3
    assert torch.equal(loaded["tied"][1], layer.weight)
    assert loaded["optimiser"]["param_groups"] == state["optimiser"]["param_groups"]
    torch.testing.assert_close(loaded["optimiser"]["state"], state["optimiser"]["state"], rtol=0, atol=0)


@pytest.mark.parametrize(("seed", "data", "epochs"), [(1, "data", 5), (0, "other", 5), (0, "data", 6)])
def test_checkpoint_of_another_run_is_refused(tmp_path, seed, data, epochs):
    Checkpoint.of(tmp_path / "run", Streams(0, "data"), {"epochs": 5}).save({"epoch": 1})
    with pytest.raises(InputError, match="other data"):
        Checkpoint.of(tmp_path / "run", Streams(seed, data), {"epochs": epochs}).load()


def test_a_file_that_is_no_checkpoint_is_refused(tmp_path):
    (tmp_path / "notes").write_text("my notes, which are not a checkpoint")
    with pytest.raises(InputError, match="not a checkpoint"):
        Checkpoint.of(tmp_path / "notes", Streams(0, ""), {}).load()


def test_seeding_repeats_and_leaves_the_global_state_alone():
    before = torch.get_rng_state()
    draws = []
    for seed in (1, 1, 2):
        with seeded(np.random.default_rng(seed), CPU):
            draws.append(torch.rand(1).item())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(torch.get_rng_state(), before)


def test_full_precision_overrides_the_callers_settings():
    matrix = torch.linspace(0, 1, 128 * 128).view(128, 128)
    exact = matrix @ matrix
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"), full_precision(CPU):
            assert torch.equal(matrix @ matrix, exact)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_an_absent_device_is_named(device):
    with pytest.raises(InputError, match=device):
        choose_device(device)


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(InputError, match="in epoch 2"):
        check_finite(torch.tensor(float("inf")), "in epoch 2")
