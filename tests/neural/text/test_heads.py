import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, normalize

from infobound.neural.text.heads import LinearHeads, normalised_hsic, teacher_loss, triple_loss


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape, np.float32))


def test_hsic_tells_paired_rows_from_shuffled_ones():
    inputs = normal(0, 256, 384)
    codes = inputs[:, :128]
    assert normalised_hsic(inputs, inputs) == pytest.approx(1, abs=1e-4)
    assert normalised_hsic(inputs, codes) > 0.5
    assert abs(normalised_hsic(inputs, codes.roll(1, 0))) < 0.03
    assert normalised_hsic(inputs, torch.ones(256, 8)) == 0


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(1e-3, 1e3), st.integers(4, 40))
def test_hsic_is_bounded_and_ignores_scale_and_shift(seed, scale, rows):
    inputs, codes = normal(seed, rows, 6), normal(seed + 1, rows, 3)
    value = float(normalised_hsic(inputs, codes))
    assert -1.001 <= value <= 1.001
    assert normalised_hsic(inputs, scale * (codes + 3)) == pytest.approx(value, abs=2e-3)


def test_stage_one_is_infonce_on_lifted_codes_plus_weighted_hsic():
    codes, lift, inputs = normalize(normal(0, 2, 20, 4), dim=-1), normal(1, 2, 4, 9), normal(2, 20, 5)
    teacher, weights = normalize(normal(3, 20, 9)), torch.tensor([0.0, 2.0])
    for head, loss in enumerate(teacher_loss(codes, lift, teacher, inputs, weights)):
        contrast = cross_entropy(normalize(codes[head] @ lift[head]) @ teacher.T, torch.arange(20))
        torch.testing.assert_close(loss, contrast + weights[head] * normalised_hsic(inputs, codes[head]))


def test_stage_two_wants_the_positive_and_not_the_negative():
    anchors, others, inputs = normalize(normal(0, 8, 32)), normalize(normal(1, 8, 32)), normal(2, 24, 5)
    right, swapped = torch.cat([anchors, anchors, others]), torch.cat([anchors, others, anchors])
    losses = triple_loss(torch.stack([right, swapped]), inputs, torch.zeros(2))
    assert losses[0] < 0.01
    assert losses[1] > 10


@pytest.mark.parametrize("width", [3, 8, 12], ids=["narrow", "wider than the teacher", "full width"])
def test_an_exported_head_gives_the_same_codes(width):
    features = normal(0, 100, 12) + 2
    heads = LinearHeads(features, normalize(normal(1, 100, 6)), width, (0.1, 1.0))
    for codes, (weight, bias) in zip(heads(features).detach(), heads.export(), strict=True):
        exported = normalize(torch.from_numpy(features.numpy() @ weight.T + bias))
        assert exported.shape == (100, width)
        np.testing.assert_allclose(exported, codes, atol=1e-4)
