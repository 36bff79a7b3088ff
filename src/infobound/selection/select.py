"""`select`: the cheapest of the user's own candidates that provably meets a floor."""

import math
import pickle
import tempfile
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from numbers import Real
from typing import IO, Any

import pandas as pd

from infobound.data.checks import as_frame, check_fraction, row_codes, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes, one_per_group, split_rows
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.plans import MAX_PILOT
from infobound.decoders.targets import label_frame
from infobound.metrics.requirement import Floor, Requirement
from infobound.selection.candidates import Candidate, Codes, Decoded, Likelihoods
from infobound.selection.certify import Rules, Split, certify
from infobound.selection.costs import common_scale
from infobound.selection.ranking import Bench
from infobound.selection.result import Selection


@dataclass
class _Pool:
    """Checked candidates. The output of a callable waits in an unnamed temporary file, not in memory."""

    files: ExitStack
    fetchers: dict[Hashable, Callable[[], Candidate]] = field(default_factory=dict)
    fingerprints: list[str] = field(default_factory=list)
    wide: bool = False
    decoded: bool = False
    _spill: IO[bytes] | None = None

    def add(self, name: Hashable, candidate: Candidate, spill: bool) -> None:
        self.fingerprints.append(candidate.fingerprint())
        self.wide |= candidate.width > 1
        self.decoded |= isinstance(candidate, Likelihoods)
        if not spill:
            self.fetchers[name] = lambda: candidate
            return
        file = self._spill = self._spill or self.files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        offset = file.tell()
        pickle.dump(candidate, file, protocol=5)

        def fetch() -> Candidate:
            file.seek(offset)
            return pickle.load(file)

        self.fetchers[name] = fetch


def _parse(name: Hashable, value: Any, y: Any, labels: list[pd.DataFrame], method: str) -> Candidate:
    title = f"candidate {name!r}"
    if isinstance(value, Decoded):
        value = value.against(labels[0] if len(labels) == 1 else None, method)
    if isinstance(value, Likelihoods) and (method == "stefani" or len(labels) > 1):
        raise InputError(f"The {title} holds likelihoods, which serve the betting test of one label only.")
    same_rows(y=y, **{title: value})
    return value if isinstance(value, Candidate) else Codes(value, title)


def _requirements(y: Any, floor: Any, unit: str) -> tuple[list[Requirement], list[Any]]:
    if not isinstance(floor, Mapping):
        return [Requirement.of(floor, unit)], [y]
    known = y.keys() if isinstance(y, Mapping) else list(getattr(y, "columns", ()))
    if not floor or None in floor.values() or any(name not in known for name in floor):
        raise InputError("With several floors, y must be a dict or table with a label for each key of floor.")
    return [Requirement.of(value, unit, f"I(T;{name})") for name, value in floor.items()], [
        y[n] for n in floor
    ]


def checked_costs(cost: Mapping[Any, Any], names: list[Hashable]) -> list[float]:
    if not isinstance(cost, Mapping | pd.Series):
        raise InputError("cost must be a dict with a number for each name.")
    for name in names:
        if name not in cost:
            raise InputError(f"cost has no entry for the candidate {name!r}.")
        if not isinstance(cost[name], Real) or not math.isfinite(cost[name]):
            raise InputError(f"The cost of {name!r} must be a finite number, not {cost[name]!r}.")
    return [float(cost[name]) for name in names]


def _default_share(pool: _Pool, units: int, vector_label: bool, rough_floor: bool, method: str) -> float:
    """Count tables go on learning during the test, so a few ranking rows are enough for them."""
    if method == "stefani":
        return 0.5
    if pool.wide or vector_label:
        return min(0.45, MAX_PILOT / units)
    return 0.4 if rough_floor else min(0.5, units**-0.2 * (1 + math.log2(min(len(pool.fetchers), 64)) / 4))


def select(
    candidates: Any,
    y: Any,
    *,
    floor: Floor | Mapping[Any, Floor] = None,
    delta: float = 0.05,
    cost: Mapping[Any, float] | None = None,
    cost_name: str = "cost",
    x: Any = None,
    groups: Any = None,
    method: str = "betting",
    procedure: str = "fixed-sequence",
    ranking_share: float | None = None,
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Selection:
    """The cheapest candidate with I(T;Y) ≥ floor: P(one is returned and falls short) ≤ δ.

    The rows must be independent, and no candidate may have been trained or tuned on any of them.

    Args:
        candidates: Names and each encoder's output on every row: an array, a `CategoricalChannel`, a
            `GaussianChannel`, a `Decoded`, or a callable that returns one. A table's columns also serve.
        y: Classes, numbers or vectors.
        floor: An amount of information; a share of the best candidate's estimate, such as "90%"; a dict
            with a floor for each of several labels in ``y``; or None for a menu of simultaneous bounds.
        cost: A number for each name. Equal costs go to the higher estimate, then to the first name.
        cost_name: What ``cost`` measures, for tables and plots.
        x: The discrete input, to make the default cost of codes I(X;T) in place of H(T).
        groups: Marks rows that are not independent. One random row of each group is used.
        method: "betting", or "stefani" for the far weaker test of the IB-MHT paper.
        procedure: "fixed-sequence", "multi-start", "holm" or "bonferroni".
        ranking_share: The share of rows that ranks the candidates; the others test them.
        target_type: "class" or "numeric" overrides the guess for a label of numbers.
        n_jobs: Processes that rank the candidates, as in joblib.
    """
    rules = Rules(delta, unit, method, procedure)
    if y is None:
        raise InputError("select needs the label y.")
    if hasattr(candidates, "columns"):
        candidates = {
            name: candidates[name] for name in getattr(candidates, "column_names", candidates.columns)
        }
    if not isinstance(candidates, Mapping) or not candidates:
        raise InputError("candidates must be a dict of one or more names, each with that encoder's codes.")
    names = sorted(candidates, key=str)
    if any(name is None for name in names) or len({str(name) for name in names}) < len(names):
        raise InputError("Candidates need names that differ when printed, and None is not a name.")
    costs = None if cost is None else checked_costs(cost, names)
    requirements, given = _requirements(y, floor, unit)
    rows = same_rows(y=given[0], **{f"label {at}": each for at, each in enumerate(given)}, x=x, groups=groups)
    labels, group = [label_frame(each) for each in given], group_codes(groups)
    inputs = None if x is None else row_codes(as_frame(x, "x"))

    with ExitStack() as files:
        pool = _Pool(files)
        for done, name in enumerate(names, 1):
            value, lazy = candidates[name], callable(candidates[name])
            pool.add(name, _parse(name, value() if lazy else value, given[0], labels, method), spill=lazy)
            progress("Reading candidates", done, len(names))
        streams = Streams.of(rng, *labels, group, *sorted(pool.fingerprints))
        units = rows if group is None else int(group.max()) + 1
        if ranking_share is None:
            vectors, rough = any(f.shape[1] > 1 for f in labels), any(each.share for each in requirements)
            ranking_share = _default_share(pool, units, vectors, rough, method)
        parts = split_rows(rows, [check_fraction(ranking_share, "ranking_share")], streams("split"), group)
        ranking, test = (one_per_group(part, group, streams(f"groups/{at}")) for at, part in enumerate(parts))
        bench = Bench.of(labels, ranking, test, streams, method, "class" if pool.decoded else target_type)

        ranked = bench.rank(pool.fetchers, costs is None, inputs, n_jobs, progress)
        if costs is None:
            defaults = [default for _, default in ranked if default is not None]
            if len(defaults) < len(ranked):
                if len(ranked) > 1:
                    raise InputError("A Decoded candidate has no default cost: pass cost={name: number}.")
                costs = [0.0]
            else:
                costs, cost_name = common_scale(defaults, unit)
            if len(set(costs)) == 1 and len({plans[0].forecast.estimate for plans, _ in ranked}) > 1:
                raise InputError(
                    f"All candidates have the same default cost, {costs[0]:.4g} {cost_name}: pass "
                    "cost={name: number} (--cost on the command line) to say which is smaller."
                )
        entries = [
            bench.entry(name, pool.fetchers[name], plans, price)
            for name, (plans, _), price in zip(names, ranked, costs, strict=True)
        ]
        split = Split(streams, units, len(ranking), len(test), group is not None, False, bench.classes)
        return certify(entries, requirements, rules, split, cost_name, progress=progress)
