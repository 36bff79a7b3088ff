"""What segments and rules share: each row gets one of a few codes, which is tested and described alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from infobound.compression.families.base import DESCRIBED_ROWS, Details, Encoder, label_bins
from infobound.compression.families.conditions import Grid, best_masks, slot_sums
from infobound.compression.families.full_model import FullModel
from infobound.compression.families.quality import code_quality
from infobound.data.checks import Array
from infobound.data.holdout import Part, cached_by_part

_PROFILED_CELLS = 400_000
_TRAITS = 3


@dataclass(frozen=True)
class Profiler:
    """Says in words what sets a part apart. All partitions of a study share one."""

    model: FullModel

    def mix(self, inside: Array, everyone: Array) -> dict[str, Any]:
        """Lift compares a part's mean, or the share of its first listed class, with that of all rows."""
        if self.model.target.kind == "numeric":
            mean = float(inside.mean()) if len(inside) else None
            scaled = mean is not None and everyone.min() >= 0 and everyone.max() > 0
            return {
                "mean": mean,
                "lift": mean / float(everyone.mean()) if scaled and mean is not None else None,
            }
        classes = self.model.study.classes
        shares = np.bincount(inside, minlength=len(classes))[: len(classes)] / max(len(inside), 1)
        listed = [1] if len(classes) == 2 else [at for at in np.argsort(-shares)[:3] if shares[at] >= 0.02]
        if not len(inside) or not listed:
            return {"label mix": None, "lift": None}
        overall = float((everyone == listed[0]).mean())
        mix = ", ".join(f"{classes[at]} {shares[at]:.1%}" for at in listed)
        return {"label mix": mix, "lift": float(shares[listed[0]]) / overall if overall else None}

    @cached_property
    def _profile(self) -> tuple[Grid, Array, Array]:
        frame = self.model.frame
        frame = frame.iloc[: max(2000, _PROFILED_CELLS // frame.shape[1])]
        grid = Grid.fit(frame)
        slots = grid.slots(frame)
        return grid, slots, slot_sums(slots, np.full(len(slots), 1 / len(slots)))

    def traits(self, inside: Array) -> str:
        """The conditions that hold far more often in the part than overall."""
        grid, slots, overall = self._profile
        members = slots[inside[: len(slots)]]
        if len(members) == 0:
            return ""
        shares = slot_sums(members, np.full(len(members), 1 / len(members)))
        masks, excess = best_masks(shares - overall, grid.nominal, toll=0.03)
        noise = 1.5 / np.sqrt(len(members))
        strongest = [
            at for at in np.argsort(-excess)[:_TRAITS] if excess[at] > max(0.08, noise, excess.max() / 3)
        ]
        return "; ".join(
            f"{grid.condition(at, masks[at])}: {shares[at] @ masks[at]:.0%} vs {overall[at] @ masks[at]:.0%}"
            for at in strongest
        )


@dataclass(frozen=True)
class Partition(Encoder):
    profiler: Profiler
    assign: Callable[[Part], Array]
    count: int
    rules: Sequence[str] = ()
    """Without any, parts are described by their traits."""

    @cached_by_part
    def parts(self, part: Part) -> Array:
        return self.assign(part)

    def codes(self, part: Part) -> pd.DataFrame:
        return pd.DataFrame({"code": pd.Categorical.from_codes(self.parts(part), range(self.count))})

    def describe(self, test: Part, prepared: Any) -> Details:
        profiler, model = self.profiler, self.profiler.model
        known, tested = self.parts(model.holdout.rank), self.parts(test)[:DESCRIBED_ROWS]
        y, parts = model.study.labels.on(test)[:DESCRIBED_ROWS], []
        for code in range(self.count):
            inside = tested == code
            about = (
                {"rule": self.rules[code]}
                if self.rules
                else {"sets it apart": profiler.traits(known == code)}
            )
            size = {"code": code, "rows": int(inside.sum()), "share": float(inside.mean())}
            parts.append(size | profiler.mix(y[inside], y) | about)
        summary = "Sizes and labels are those of the test rows."
        summary += " A row takes the first rule that it meets." if self.rules else ""
        figures = code_quality(known, model.target, tested, y)
        return {"quality": figures, "parts": parts, "summary": summary, **label_bins(prepared)}
