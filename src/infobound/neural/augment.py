"""Cheap random distortions of training images."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from infobound.data.errors import InputError


@dataclass(frozen=True)
class Jitter:
    """Move, turn and stretch each image of a batch a little. Pass an instance as ``augment``."""

    shift: float = 0.07
    """The largest move, as a share of the side."""
    degrees: float = 12.0
    stretch: float = 0.12
    """The largest change of length along either axis, and of shear."""
    binary: bool = False
    """Round the result, so that black-and-white images stay so."""

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim not in (3, 4):
            raise InputError(f"Jitter needs images, but a row of X has shape {tuple(images.shape[1:])}.")
        planes = images.reshape(len(images), -1, *images.shape[-2:])
        draws = images.new_empty(len(images), 2, 4).uniform_(-1, 1)
        angle = draws[:, 0, 3] * math.radians(self.degrees)
        turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
        affine = torch.cat([turn + self.stretch * draws[..., :2], 2 * self.shift * draws[..., 2:3]], dim=2)
        grid = functional.affine_grid(affine, list(planes.shape), align_corners=False)
        moved = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
        return (moved.round() if self.binary else moved).view(images.shape)
