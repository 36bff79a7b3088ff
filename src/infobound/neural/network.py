"""A trunk with its heads: the default trunks, and the check that any trunk treats each row alone."""

import copy
import math
from collections.abc import Collection, Hashable, Sequence

import torch
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.neural.heads import Heads
from infobound.neural.inputs import InputEncoding, InputRows
from infobound.neural.runtime import full_precision

BATCH_ROWS = 256
_SMALLEST_CONVOLVED = 4
_LARGEST_FLATTENED = 7


class Network(nn.Module):
    def __init__(self, trunk: nn.Module, heads: Heads, names: Sequence[str]) -> None:
        super().__init__()
        self.trunk, self.heads, self.names = trunk, heads.float(), list(names)

    @property
    def device(self) -> torch.device:
        return self.heads.weight.device

    def forward(self, batch: Tensor) -> Tensor:
        law: Tensor = self.heads(features(self.trunk, batch))
        return law

    def law(self, inputs: InputEncoding, rows: InputRows, positions: Array) -> Tensor:
        """The parameters of p(t|x), as (head, coordinate, row). Certifying and applying both come here."""
        self.eval()
        with full_precision(self.device):
            law = torch.cat([self(inputs.batch(rows, part, self.device)) for part in batches(positions)], 2)
        finite = law.sum((0, 1)).isfinite().cpu().numpy()
        if not finite.all():
            raise InputError(
                f"The network's output for row {positions[finite.argmin()]} is not finite: check the scale "
                "of that row, or train with a lower learning_rate."
            )
        return law


def only_heads(networks: Sequence[Network], names: Collection[Hashable]) -> tuple[Network, ...]:
    """The same trunks, with just the heads that are named. A trunk with none of them is left out."""
    narrowed = []
    for network in networks:
        if kept := [at for at, name in enumerate(network.names) if name in names]:
            own = [network.names[at] for at in kept]
            narrowed.append(Network(network.trunk, network.heads.take(kept), own))
    return tuple(narrowed)


def batches(positions: Array) -> list[Array]:
    return [positions[start : start + BATCH_ROWS] for start in range(0, len(positions), BATCH_ROWS)]


def new_trunk(own: nn.Module | None, batch: Tensor) -> nn.Module:
    """A float32 copy of the user's trunk, or else convolutions for images and a perceptron for other rows.

    Saved folders hold only the weights of the default layers, so the layers must stay as they are.
    """
    if own is not None:
        return copy.deepcopy(own).float()
    shape = batch.shape[1:]
    if len(shape) == 3 and min(shape[1:]) >= _SMALLEST_CONVOLVED:
        return _convolutional(*shape).float()
    inputs = math.prod(shape)
    width = min(256, max(32, 8 * inputs))
    return nn.Sequential(
        nn.Flatten(),
        *(nn.Linear(inputs, width), nn.SiLU(), nn.Dropout(0.1)),
        *(nn.Linear(width, width), nn.SiLU()),
    ).float()


def _convolutional(channels: int, height: int, width: int) -> nn.Module:
    layers: list[nn.Module] = []

    def convolve(outputs: int, kernel: int, stride: int) -> None:
        nonlocal channels, height, width
        layers.append(nn.Conv2d(channels, outputs, kernel, stride, kernel // 2, bias=False))
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
        channels, height, width = outputs, math.ceil(height / stride), math.ceil(width / stride)

    convolve(32, 5, 2 if max(height, width) > 2 * _LARGEST_FLATTENED else 1)
    convolve(32, 3, 1)
    while max(height, width) > _LARGEST_FLATTENED:
        convolve(64, 3, 2)
    convolve(64, 3, 1)
    convolve(128, 3, 2)
    layers += [nn.Flatten(), nn.Dropout(0.2), nn.Linear(channels * height * width, 128)]
    layers += [nn.LayerNorm(128), nn.SiLU()]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def features(trunk: nn.Module, batch: Tensor) -> Tensor:
    """One flat vector a row."""
    output = trunk(batch)
    if not isinstance(output, Tensor) or output.shape[:1] != batch.shape[:1]:
        raise InputError("trunk must return one tensor, with one entry for each row of its input.")
    return output.reshape(len(batch), -1)


def check_row_wise(trunk: nn.Module, batch: Tensor) -> int:
    """The trunk's width. Refuses a trunk whose output for a row depends on the rest of the batch.

    Such a trunk makes test rows dependent, and would be another encoder on a batch of another size.
    """
    trunk.eval()
    with full_precision(batch.device):
        try:
            together = features(trunk, batch.clone())
            apart = torch.cat([features(trunk, row.clone()) for row in batch.split(1)])
        except (RuntimeError, TypeError, IndexError, ValueError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"trunk failed on rows of shape {tuple(batch.shape[1:])}: {cause}.") from error
    if not together.isfinite().all():
        raise InputError("trunk returns a value that is not finite on the training rows.")
    # Against each feature's own size, so that a large feature cannot hide a change in a small one.
    size = together.abs().amax(0)
    if apart.shape != together.shape or ((together - apart).abs() > 1e-3 * size + 1e-4 * size.max()).any():
        raise InputError(
            "In eval mode trunk gives a row different features alone and in a batch: remove batch "
            "statistics (such as track_running_stats=False) and dropout that stays on."
        )
    return int(together.shape[1])
