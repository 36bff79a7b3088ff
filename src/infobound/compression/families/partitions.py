"""What segments and rules share: each row gets one of a few codes, which is tested and described alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infobound.compression.families.base import Details, Proposal, Study, TestRows
from infobound.compression.families.conditions import Grid, best_masks, slot_sums
from infobound.compression.families.quality import code_quality
from infobound.compression.families.reference import DESCRIBED_ROWS, Reference
from infobound.data.checks import Array
from infobound.decoders.table_plan import plan_table

_PROFILED_CELLS = 400_000
_TRAITS = 3


@dataclass(frozen=True)
class Partitioner:
    study: Study
    reference: Reference

    def propose(self, name: str, codes: Array, count: int, rules: Sequence[str] | None = None) -> Proposal:
        """``codes`` are those of the reference's rows. Without ``rules``, parts are described by traits."""
        target = self.reference.target
        plan = plan_table(codes, False, target, self.study.test_rows)

        def game(test: TestRows, tested: Array, _: int) -> Any:
            y = np.concatenate([target.values, test.y])
            return plan.game_on(np.concatenate([codes, tested]), y, None, len(codes))

        def describe(test: TestRows, tested: Array) -> Details:
            tested, y = tested[:DESCRIBED_ROWS], test.y[:DESCRIBED_ROWS]
            parts = []
            for code in range(count):
                inside = tested == code
                about = {"rule": rules[code]} if rules else {"sets it apart": self._traits(codes == code)}
                mix = self._mix(y[inside], y)
                parts.append(
                    {"code": code, "rows": int(inside.sum()), "share": float(inside.mean()), **mix, **about}
                )
            return {"quality": code_quality(codes, target, tested, y), "parts": parts}

        return Proposal(name, count, [plan.forecast], game, describe, plan.label_edges)

    def _mix(self, inside: Array, everyone: Array) -> dict[str, Any]:
        """Lift compares a part's mean, or the share of its first listed class, with that of all rows."""
        if self.study.kind == "numeric":
            mean = float(inside.mean()) if len(inside) else None
            scaled = mean is not None and everyone.min() >= 0 and everyone.max() > 0
            return {
                "mean": mean,
                "lift": mean / float(everyone.mean()) if scaled and mean is not None else None,
            }
        classes = self.study.classes
        shares = np.bincount(inside, minlength=len(classes))[: len(classes)] / max(len(inside), 1)
        listed = [1] if len(classes) == 2 else [at for at in np.argsort(-shares)[:3] if shares[at] >= 0.02]
        if not len(inside) or not listed:
            return {"label mix": None, "lift": None}
        overall = float((everyone == listed[0]).mean())
        mix = ", ".join(f"{classes[at]} {shares[at]:.1%}" for at in listed)
        return {"label mix": mix, "lift": float(shares[listed[0]]) / overall if overall else None}

    @cached_property
    def _profile(self) -> tuple[Grid, Array, Array]:
        frame = self.reference.frame
        frame = frame.iloc[: max(2000, _PROFILED_CELLS // frame.shape[1])]
        grid = Grid.fit(frame)
        slots = grid.slots(frame)
        return grid, slots, slot_sums(slots, np.full(len(slots), 1 / len(slots)))

    def _traits(self, inside: Array) -> str:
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
