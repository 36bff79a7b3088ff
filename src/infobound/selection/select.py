"""`select`: the cheapest of the user's own candidates that provably meets a floor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from infobound.data.checks import as_frame, row_codes, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.decoders.methods import Method, method_named
from infobound.decoders.targets import label_frame
from infobound.dependence.inputs import MOST_COLUMNS, evenly_spaced, side_by_side
from infobound.dependence.review import review_rows
from infobound.metrics.catalogue import at_least, within_baseline
from infobound.metrics.requirement import Floor, Requirement
from infobound.selection.candidates import Output, RowScores, as_output
from infobound.selection.certify import certify
from infobound.selection.costs import checked_costs
from infobound.selection.pool import Pool
from infobound.selection.ranking import Terms
from infobound.selection.result import Selection


def _parse(title: str, value: Any, first: Any, labels: list[pd.DataFrame], method: Method) -> Output:
    """``first`` is the first label or, without labels, an earlier candidate: rows must match its rows."""
    value = value() if callable(value) else value
    output = as_output(value, title, labels[0] if len(labels) == 1 else None, method)
    if isinstance(output, RowScores) == bool(labels):
        unlabelled = f"select needs the label y or, to compare scores, the {title} as infobound.Scores."
        raise InputError("Scores need no label: leave out y." if labels else unlabelled)
    # Plain codes are compared as given, since a pandas index must match the label's.
    rows = value if isinstance(value, pd.Series | pd.DataFrame) else output
    same_rows(**{"y" if labels else "the first candidate": first, title: rows})
    return output


def _some_columns(output: Output, most: int, copy: bool) -> pd.DataFrame:
    """For the check for dependent rows. A copy lets the rest of the output be freed."""
    frame = as_frame(output.columns(), "the candidate")
    frame = frame if frame.shape[1] <= most else frame.iloc[:, evenly_spaced(frame.shape[1], most)]
    return frame.copy() if copy else frame


def _requirements(
    y: Any, floor: Any, within: Any, unit: str
) -> tuple[list[Requirement], dict[str | None, Any]]:
    """The requirements, and the label that each is about."""
    if y is None:
        near = [] if within is None else [within_baseline("score", within)]
        return [at_least("score", floor, "A floor on Scores")] * (floor is not None or not near) + near, {}
    if within is not None:
        raise InputError("within compares Scores with a baseline's; for codes, give a percentage floor.")
    if not isinstance(floor, Mapping):
        return [Requirement.of(floor, unit)], {None: y}
    known = y.keys() if isinstance(y, Mapping) else list(getattr(y, "columns", ()))
    if not floor or None in floor.values() or any(name not in known for name in floor):
        raise InputError("With several floors, y must be a dict or table with a label for each key of floor.")
    requirements = [Requirement.of(v, unit, str(name)) for name, v in floor.items()]
    return requirements, {str(name): y[name] for name in floor}


def select(
    candidates: Any,
    y: Any = None,
    *,
    floor: Floor | Mapping[Any, Floor] = None,
    baseline: Any = None,
    within: float | None = None,
    delta: float = 0.05,
    cost: Mapping[Any, float] | None = None,
    cost_name: str = "cost",
    x: Any = None,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    method: str = "betting",
    procedure: str = "fixed-sequence",
    ranking_share: float | None = None,
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Selection:
    """Find the cheapest of your own encoders that provably keeps a floor on information, or on a score.

    The chance that any candidate is certified and falls short of the floor is at most ``delta``, if the rows
    are independent draws from one source, no candidate was trained or tuned on any of them, and each row's
    code depends on that row alone. Some rows rank the candidates, and the others test them.

    With neither ``floor`` nor ``within``, the result is a *menu*: lower bounds that all hold together, so
    that you may pick a candidate after looking, with `Selection.choose`.

    Parameters
    ----------
    candidates
        A dict from each name to that encoder's output on every row, or a table with a column for each. An
        output is an array of codes, numbers or vectors; a `CategoricalChannel`, `GaussianChannel` or
        `Decoded`; or `Scores`, to certify their mean in place of information. It may also be a callable that
        returns one of these, which is called once and whose output waits in a temporary file.
    y
        The label: classes, numbers or vectors. For several floors, a dict or table of labels. None for
        `Scores`.
    floor
        An amount of information I(T;Y), in ``unit``; a share such as "90%" of what the baseline knows; a dict
        with such a floor for each label in ``y``, all of which must hold; or, for `Scores`, a mean.
    baseline
        What a share or ``within`` refers to, given like a candidate. For a share it is by default the
        candidate that does best on the ranking rows, which the certificate names.
    within
        For `Scores`: by how much the mean may fall short of the baseline's. Rows are compared one by one, so
        few are needed.
    delta
        The largest chance that the guarantee is false.
    cost
        A number for each name. By default discrete codes cost H(T), or a code length where they rarely
        repeat, and continuous values their bytes a row, a byte counting as 8 bits beside other kinds. It is
        needed where those all tie. Equal costs go to the higher estimate, then to the name that sorts first.
    cost_name
        What ``cost`` measures, for tables and plots.
    x
        Each row's discrete input, to make the default cost of codes I(X;T) in place of H(T).
    groups
        A label for each row, where rows are not independent, such as several for one customer. The guarantee
        is then about a random row of a random group.
    weights
        A sampling weight for each row; not a count of identical rows. The guarantee is then about the
        population that the weights describe, with none above the largest seen before the test.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    method
        "betting", or "stefani" for the far weaker test of the IB-MHT paper.
    procedure
        How the tests share ``delta``.

        - "fixed-sequence", which nearly always does best: each test has all of it, and the first failure ends
          the testing.
        - "multi-start", for an unreliable ranking: three such sequences share it.
        - "holm" or "bonferroni": every candidate is tested, unless a cheaper one ranks as high.
    ranking_share
        The share of the rows that ranks. By default it is small for single columns with a fixed floor (10% of
        100,000 rows for one candidate, more for many), and about 40% for vectors or a share.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers.
    unit
        "nats" or "bits", for every amount of information, a floor included.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.
    n_jobs
        How many processes share the work, as in joblib.
    progress
        Called as ``progress(stage, done, total)`` while the work goes on.

    Returns
    -------
    Selection
        The certificate. If nothing was certified, its ``chosen`` is None and printing it says why and what to
        try.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> y = np.random.default_rng(0).integers(0, 8, 3000)
    >>> result = ib.select({"small": y % 2, "medium": y % 4, "large": y}, y, floor=1.5, unit="bits")
    >>> result.certified
    ['medium', 'large']
    >>> print(result)
    Certified: 'medium' keeps I(T;Y) ≥ 1.5 bits on rows unseen in training,
    wrong with probability at most 0.05, ...
    """
    if hasattr(candidates, "columns"):
        candidates = {
            name: candidates[name] for name in getattr(candidates, "column_names", candidates.columns)
        }
    if not isinstance(candidates, Mapping) or not candidates:
        raise InputError("candidates must be a dict of one or more names, each with that encoder's codes.")
    names = sorted(candidates, key=str)
    if any(name is None for name in names) or len({str(name) for name in names}) < len(names):
        raise InputError("Candidates need names that differ when printed, and None is not a name.")
    costs = None if cost is None else (checked_costs(cost, names), cost_name)
    requirements, given = _requirements(y, floor, within, unit)
    terms, test = Terms(requirements, delta, unit, method, procedure), method_named(method)
    if not given:
        test.require_betting("Scores")
    if baseline is not None and not any(each.is_share or each.relative for each in requirements):
        raise InputError("A baseline serves a percentage floor, or within for Scores: give one of these.")
    labels, first = (
        {name: label_frame(each) for name, each in given.items()},
        next(iter(given.values()), None),
    )
    inputs = None if x is None else row_codes(as_frame(x, "x"))

    pool, fingerprints = Pool(), []
    shown: dict[str, pd.DataFrame] = {}
    with pool.files:
        for done, name in enumerate(names, 1):
            lazy = callable(candidates[name])
            output = _parse(f"candidate {name!r}", candidates[name], first, [*labels.values()], test)
            fingerprints.append(output.fingerprint)
            pool.add(name, output, spill=lazy)
            if output.columns() is not None and not (lazy and len(shown) >= MOST_COLUMNS):
                shown[str(name)] = _some_columns(output, max(2, MOST_COLUMNS // len(names)), copy=lazy)
            first = range(len(output)) if first is None else first
            del output  # the next candidate is not made while this one is still in memory
            progress("Reading candidates", done, len(names))
        if baseline is not None:
            output = _parse("baseline", baseline, first, [*labels.values()], test)
            pool.set_baseline(output)
            fingerprints.append(output.fingerprint)
        rows = same_rows(
            y=first,
            **{f"label {name}": each for name, each in given.items()},
            x=x,
            groups=groups,
            weights=weights,
        )
        holdout = Holdout.of(
            rows, rng, *labels.values(), *sorted(fingerprints), groups=groups, weights=weights
        ).split()
        table = side_by_side(shown) if labels else None  # scores are taken as they are, and nothing is learnt
        reviews = [
            review_rows(table, each, holdout.groups, independent=independent, unit=unit)
            for each in labels.values() or [pd.DataFrame()]
        ]
        worst = max(reviews, key=lambda review: (bool(review.withheld), review.left_out is not None))
        ranking = pool.rank(
            terms,
            replace(holdout, sampling=worst),
            labels,
            costs,
            x=inputs,
            ranking_share=ranking_share,
            target_type=target_type,
            n_jobs=n_jobs,
            progress=progress,
        )
        return certify(ranking, own_split=False, progress=progress)
