"""Hand scored candidates to IB-MHT."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.parallel import Progress, silent
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Requirement
from infobound.neural.sweep import Sweep
from infobound.selection.candidates import Candidate
from infobound.selection.certify import Entry, Rules, Split, certify
from infobound.selection.ranking import Bench
from infobound.selection.result import Selection


@dataclass(frozen=True)
class Ranking:
    """Candidates ranked on the first rows, ready for a test on the others."""

    entries: list[Entry]
    rules: Rules
    split: Split
    cost_name: str

    @classmethod
    def of(
        cls, sweep: Sweep, candidates: Mapping[str, Candidate], labels: Array, rules: Rules, split: Split
    ) -> Self:
        ranking, test = np.split(np.arange(len(labels)), [split.ranking_rows])
        bench = Bench.of([pd.DataFrame({"y": labels})], ranking, test, split.streams, rules.method, "class")

        def entry(name: str, candidate: Candidate) -> Entry:
            rate = sweep.rates[name] / nats_per(rules.unit)
            return bench.entry(name, lambda: candidate, bench.plans(name, candidate), rate)

        entries = [entry(name, candidate) for name, candidate in candidates.items()]
        return cls(entries, rules, split, f"{sweep.rate_name} ({rules.unit})")

    def test(self, requirement: Requirement, progress: Progress = silent) -> Selection:
        return certify(self.entries, [requirement], self.rules, self.split, self.cost_name, progress=progress)
