"""A trunk with its heads."""

from collections.abc import Collection, Hashable, Sequence

import torch
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.neural.heads import Heads
from infobound.neural.inputs import InputEncoding, Rows
from infobound.neural.runtime import DivergedError, full_precision
from infobound.neural.trunks import features

BATCH_ROWS = 256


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

    def law(self, inputs: InputEncoding, rows: Rows, positions: Array) -> Tensor:
        """The parameters of p(t|x), as (head, coordinate, row). Certifying and applying both come here."""
        self.eval()
        with full_precision(self.device):
            law = torch.cat([self(inputs.batch(rows, part, self.device)) for part in batches(positions)], 2)
        finite = law.sum((0, 1)).isfinite().cpu().numpy()
        if not finite.all():
            raise DivergedError(
                f"The network's output for row {positions[finite.argmin()]} is not finite: check the scale "
                "of that row, or train with a lower learning_rate."
            )
        return law

    def only(self, names: Collection[Hashable]) -> "Network":
        """The same trunk, with just those of its heads that are named."""
        kept = [position for position, name in enumerate(self.names) if name in names]
        return Network(self.trunk, self.heads.take(kept), [self.names[position] for position in kept])


def batches(positions: Array) -> list[Array]:
    return [positions[start : start + BATCH_ROWS] for start in range(0, len(positions), BATCH_ROWS)]
