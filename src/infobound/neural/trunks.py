"""The network below the heads: the defaults, and the check that any trunk treats each row alone."""

import copy
import math

import torch
from torch import Tensor, nn

from infobound.data.errors import InputError
from infobound.neural.runtime import full_precision

_SMALLEST_CONVOLVED = 4
_LARGEST_FLATTENED = 7


def new_trunk(own: nn.Module | None, batch: Tensor) -> nn.Module:
    """A float32 copy of the user's trunk, or else the default for batches like this one."""
    return (_default(tuple(batch.shape[1:])) if own is None else copy.deepcopy(own)).float()


def _default(shape: tuple[int, ...]) -> nn.Module:
    """For rows of this shape: convolutions for (channels, height, width), or else a perceptron.

    Saved folders hold only the weights of these layers, so the layers must stay as they are.
    """
    if len(shape) == 3 and min(shape[1:]) >= _SMALLEST_CONVOLVED:
        return _convolutional(*shape)
    inputs = math.prod(shape)
    width = min(256, max(32, 8 * inputs))
    return nn.Sequential(
        nn.Flatten(),
        *(nn.Linear(inputs, width), nn.SiLU(), nn.Dropout(0.1)),
        *(nn.Linear(width, width), nn.SiLU()),
    )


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
    top = (
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(channels * height * width, 128),
        nn.LayerNorm(128),
        nn.SiLU(),
    )
    return nn.Sequential(*layers, *top).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def takes_integers(trunk: nn.Module | None) -> bool:
    """Whether whole numbers are tokens to this trunk, and must not be turned into floats."""
    return trunk is not None and any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in trunk.modules())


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
