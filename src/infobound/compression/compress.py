"""`compress`: from a table and a label to the smallest code that provably keeps a floor."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from infobound.compression.families.base import Details, Encoder, Family, Proposal, Study
from infobound.compression.families.catalogue import FAMILIES
from infobound.compression.families.given import BaselineColumns, GivenModel, baseline_columns
from infobound.compression.families.hiding.column import HiddenColumn
from infobound.compression.families.ratings import is_rating
from infobound.compression.label import Label, vectors_as_label
from infobound.compression.latest import Latest
from infobound.compression.result import Compression
from infobound.compression.suspects import copied_rows, screen_columns
from infobound.compression.watching.marks import mark_rows
from infobound.compression.watching.reference import Reference
from infobound.data.checks import as_frame, check_choice, check_count, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.decoders.base import Plan
from infobound.decoders.quantisers import Bins
from infobound.decoders.targets import Labels, label_frame
from infobound.dependence.review import review_rows
from infobound.measures.units import nats_per
from infobound.metrics.catalogue import score_requirements
from infobound.metrics.requirement import Floor, Requirement, is_number
from infobound.selection.certify import certify
from infobound.selection.ranking import Contender, Terms
from infobound.selection.result import Selection

MIN_ROWS = 5
_SMALL_TABLE = 10_000
_MOST_TIERS = 100


def _check_options(family: type[Family], **options: Any) -> None:
    for option, value in options.items():
        if value is not None and option not in family.options:
            takers = " or ".join(repr(by) for by, each in FAMILIES.items() if option in each.options)
            raise InputError(f"{option} applies to by={takers} only.")


def _check_tiers(tiers: Any, min_share: Any) -> None:
    if tiers is not None:
        check_count(tiers, "tiers", least=2, most=_MOST_TIERS)
    if min_share is not None and not (is_number(min_share) and 0 < min_share < 0.5):
        raise InputError(f"min_share must be a number between 0 and 0.5, such as 0.05, not {min_share!r}.")
    if tiers and min_share and tiers * min_share > 1:
        raise InputError(f"{tiers} tiers cannot each hold {min_share:g} of the rows.")


def _terms(requirements: list[Requirement], hidden: HiddenColumn | None, delta: float, unit: str) -> Terms:
    terms = Terms([*requirements, *([hidden.requirement] if hidden else [])], delta, unit).with_shares()
    if hidden and not hidden.requirement.binding and not terms.is_menu:
        raise InputError(
            "With hide and a floor, give max_gap too, such as 0.1. To see what each gap costs, give no floor."
        )
    return terms


def _split(family: type[Family], holdout: Holdout) -> Holdout:
    units = holdout.units
    if units < MIN_ROWS:
        raise InputError(
            f"At least {MIN_ROWS} {'groups' if holdout.grouped else 'rows'} are needed, not {units}."
        )
    enough = max(family.max_train_rows / holdout.rows, min(units, 1000) / units)
    share = min(family.train_shares[units >= _SMALL_TABLE], enough)
    return holdout.split(share, most_train=family.max_train_rows, most_held=family.max_test_rows)


def _label_edges(contender: Contender[Encoder], baseline: Encoder) -> list[float] | None:
    """The bins in which a numeric label was tested: `check` needs them again."""
    tested = contender.prepared[0]
    bins = tested.quantiser if isinstance(tested, Plan) else None
    bins = bins if isinstance(bins, Bins) else getattr(baseline, "quantiser", None)
    return bins.edges.tolist() if isinstance(bins, Bins) else None


def _details(
    study: Study, proposal: Proposal, selection: Selection, latest: Latest | None
) -> dict[str, Details]:
    """A description of each candidate that can be chosen."""
    family, ranking, details = proposal.family, proposal.ranking, {}
    marks = cache(lambda needed: mark_rows(study.training, family.schema, needed))
    for contender in ranking.contenders:
        if ranking.test and (name := str(contender.name)) in selection.available:
            encoder = contender.fetch()
            family.keep(name, encoder)
            details[name] = {
                "quality": encoder.quality(ranking.test),
                **encoder.describe(ranking.test),
                "marks": marks(tuple(family.needs(name))),
                "label_edges": _label_edges(contender, proposal.baseline),
            }
            if latest:
                estimate = next(each.estimate for each in selection.candidates if each.name == name)
                details[name]["latest"] = latest.compare(
                    family, name, estimate, study.labels.kind, selection.unit
                )
            study.progress("Describing", len(details), len(selection.available))
    return details


def _size_notes(study: Study, proposal: Proposal, selection: Selection) -> list[str]:
    """What may hold the candidates back, where the floor lies between them and the full model."""
    full = getattr(proposal.baseline, "estimate", 0) / nats_per(selection.unit)
    best = max(selection.candidates, key=lambda each: each.estimate)
    if (
        selection.certified
        or any(each.ceiling for each in selection.requirements)
        or not best.estimate < (selection.floor or 0) < full
        or not any(each.forecasts[0].evident for each in proposal.ranking.contenders)
    ):
        return []
    still_gaining = best.cost == max(each.cost for each in selection.candidates)
    limits = {
        "a smaller min_share (--min-share)": study.options["min_share"],
        "more tiers (--tiers)": study.options["tiers"],
        # The user's own model may know what no column holds.
        "a larger max_size (--max-size)": still_gaining and (study.max_size or not study.given),
    }
    remedies = " or ".join(remedy for remedy, applies in limits.items() if applies)
    return [f"The uncompressed input seems to reach this floor: {remedies} might."] if remedies else []


def compress(
    X: Any,
    y: Any = None,
    *,
    by: str = "segments",
    floor: Floor = None,
    baseline: BaselineColumns = None,
    min_accuracy: float | None = None,
    min_auc: float | None = None,
    min_recall: float | None = None,
    within: Mapping[str, float] | None = None,
    delta: float = 0.05,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    time: Any = None,
    cost: Mapping[Any, float] | None = None,
    max_size: int | None = None,
    min_share: float | None = None,
    monotone: Mapping[str, float] | None = None,
    tiers: int | None = None,
    hide: Any = None,
    max_gap: float | None = None,
    queries: Any = None,
    metric: str | None = None,
    k: int | None = None,
    codec: str | None = None,
    keep_ids: bool = False,
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Compression:
    """Find the smallest code of ``X`` that provably keeps what you ask about ``y``.

    A *code* is a short stand-in for a row: a segment, a rule, a scorecard's total, a few columns or a few
    bytes. The chance that one is returned and misses any requirement is at most ``delta``, if the rows are
    independent draws from one source. The rows are split here, and nothing is fitted on those that test. The
    winner is the cheapest candidate that passed; a smaller code may exist.

    With no requirement, the result is a *menu*: bounds for several codes that all hold together, so that you
    may pick one after looking, with `Compression.choose`.

    Parameters
    ----------
    X
        A table of numbers, text and dates, with or without missing values; for bytes, a vector in each row.
        It needs at least 5 rows, and may have 50,000 columns (8,192 for bytes).
    y
        The label: up to 1,000 classes, or numbers. With ``by="bytes"`` it may be vectors, or None to make the
        rows of ``X`` their own label.
    by
        The kind of code.

        - "segments": one number a row, which groups rows with like predictions.
        - "rules": the first rule of an ordered list that the row meets. A rule has up to four conditions.
        - "scorecard": whole-number points for bins of a few columns, added up. The label is two classes or a
          number.
        - "columns": some of the raw columns.
        - "bytes": a vector, packed into a few bytes.
    floor
        The information to keep: an amount in ``unit``, or a share such as "90%" of what the full model knows,
        which is how far its predictions lower the log loss. The full model is the better of boosted trees and
        a linear model on all columns (linear for bytes), calibrated.
    baseline
        The column of ``X`` with your own model's predictions, which then stand in for the full model. They
        must have been made without these rows' labels, and none may be missing. For two classes, give a
        probability or any score that orders the rows; for a number, the predicted value; for more classes, a
        column of probabilities for each, as a list in the classes' sorted order or a dict from class to
        column. Segments are then tiers of these predictions, and other codes do not read them.
    min_accuracy
        A floor on the accuracy of `Compression.predict`.
    min_auc
        A floor on the AUC of `Compression.predict_proba`, for two classes.
    min_recall
        With ``by="bytes"``, a floor on the share of a query's ``k`` nearest vectors that an exhaustive search
        of the codes finds, averaged over queries. It is about the one index whose size the certificate gives:
        recall falls as an index grows.
    within
        By how much the code's predictions may be worse than the full model's, such as ``{"auc": 0.01}``. The
        keys are "auc", "accuracy", "brier", "log_loss" and "mae". The last two are capped for both sides, and
        the certificate gives the cap.
    delta
        The largest chance that the guarantee is false.
    groups
        A label for each row, where rows are not independent, such as several for one customer. The guarantee
        is then about a random row of a random group.
    weights
        A sampling weight for each row; not a count of identical rows. The guarantee is then about the
        population that the weights describe, with none above the largest seen before the test.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    time
        A date or a number for each row. The latest fifth of the rows is then set aside for
        `Compression.latest`, and the certificate is about the earlier rows.
    cost
        With ``by="columns"``, a cost for each column's name. The cheapest set then wins, and not the
        smallest.
    max_size
        The most segments, rules, cuts, columns or bytes to consider. By default that is 24 segments or 32
        rules (more for many classes or a numeric label), 60 cuts, or every column.
    min_share
        The least share of the rows in a segment, a rule or a tier or, on a scorecard without tiers, in a bin.
        It is met on the training rows with a margin, and is not certified.
    monotone
        With ``by="scorecard"``, 1 or -1 for each column of numbers or dates whose points may only rise or
        only fall with its value; a missing value is free. Points rise with a numeric label, or with the
        chance of the class that sorts last.
    tiers
        With ``by="scorecard"``, cut the total into at most so many tiers. The tier is then the code that is
        certified, applied and exported.
    hide
        For segments or rules: a column's name, a list of names, or a value for each row, such as its sex.
        Each value or combination is a group; there may be 50, and no missing value. The code does not read
        the column, though it may estimate it from the others. Its *gap* is bounded: the most by which a rule
        that reads only the code can select one group at a higher rate than another.
    max_gap
        A ceiling on that gap, such as 0.1. It is needed if ``hide`` comes with another requirement. Alone
        with ``hide``, it gives a menu of the codes that meet it.
    queries
        With ``by="bytes"``, vectors like those that you will search with. A third, at most 1,000, rank the
        codes, and up to 5,000 others test them. By default rows of ``X`` are set aside. With ``queries``,
        ``metric`` or ``k``, and neither a label nor a floor, the menu is of bounds on recall.
    metric
        That of the search: "euclidean" (the default), "cosine" or "inner-product".
    k
        How many neighbours a query asks for: 10 by default, and at most 1,000.
    codec
        Try only one kind of bytes: "product", "residual", "scalar" or "label". The last names a cell of
        predictions, and cannot be searched.
    keep_ids
        Use columns that look like row numbers or unique ids. By default they are left out and named.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers. The guess is classes for whole
        numbers with at most 20 values, or that run from 0 or 1 with none rare.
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
    Compression
        The certificate and the code. If nothing was certified, its ``chosen`` is None and printing it says
        why and what to try.

    Raises
    ------
    InputError
        If the input is bad or past a limit, or an option does not apply to ``by``.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.integers(0, 3, (2000, 3)), columns=["plan", "region", "device"])
    >>> churn = rng.random(2000) < np.where(X.plan == 0, 0.9, 0.1)
    >>> result = ib.compress(X, churn, by="columns", floor="80%")
    >>> result.columns
    ['plan']
    >>> print(result)
    Certified: ... at least 80% of what the full model knows ... wrong with probability at most 0.05, ...
    """
    family = FAMILIES[check_choice(by, FAMILIES, "by")]
    options = {"cost": cost, "min_share": min_share, "monotone": monotone, "hide": hide, "max_gap": max_gap}
    options |= {"tiers": tiers}
    options |= {"min_recall": min_recall, "queries": queries, "metric": metric, "k": k, "codec": codec}
    _check_options(family, **options)
    scores = score_requirements({"accuracy": min_accuracy, "auc": min_auc, "recall": min_recall}, within)
    _check_tiers(tiers, min_share)
    if y is None and not family.reads_vectors:
        raise InputError(f"Compressing by {by} needs a label y.")
    if cost is not None and not isinstance(cost, Mapping):
        raise InputError("cost must be a dict with a number for each column.")
    max_size = None if max_size is None else check_count(max_size, "max_size")
    same_rows(X=X, y=y, groups=groups, weights=weights, time=time)
    frame = as_frame(X, "X")
    hidden = HiddenColumn.of(hide, max_gap, frame)
    terms = _terms([Requirement.of(floor, unit), *scores], hidden, delta, unit)
    predicted = baseline_columns(baseline, frame)
    family.check_table(frame.drop(columns=predicted) if predicted else frame)
    if len(predicted) == frame.shape[1] and not family.reads_baseline:
        raise InputError(f"Compressing by {by} may not read the baseline, and X has no other column.")
    outcome = vectors_as_label(frame) if y is None else label_frame(y)
    hashed = frame, None if y is None else outcome, hidden.frame if hidden else None
    holdout = Holdout.of(len(frame), rng, *hashed, groups=groups, weights=weights, time=time)
    holdout = _split(family, holdout)
    latest = None if time is None else Latest.of(holdout, time, frame, outcome)
    labels = Labels(outcome, holdout.train, "numeric" if y is None else target_type)
    notes = [latest.note] if latest else []
    if family.ratings_are_numbers and target_type == "auto" and is_rating(labels):
        labels = Labels(outcome, holdout.train, "numeric")
        notes.append(f"The values of {labels.name} were taken as numbers in order, and not as classes.")
    label = Label.of(labels, named=y is not None)
    if label.kind == "vector" and not family.reads_vectors:
        raise InputError(f"Compressing by {by} needs a label of classes or of one number, not vectors.")
    unusable = predicted + (hidden.copies(frame, holdout, predicted) if hidden else [])
    study = Study(frame, labels, label.classes, holdout, terms, max_size, options, n_jobs, progress, unusable)
    ids: list[str] = []
    if not family.reads_vectors and study.frame.shape[1]:
        ids, remarks = screen_columns(study.frame, holdout.train, holdout.rows, study.target, keep_ids)
        notes += remarks
    used = None if y is None else frame.drop(columns=ids)
    sampling = review_rows(
        used, outcome, holdout.groups, independent=independent, unit=unit, rows=holdout.earlier
    )
    notes += [] if holdout.grouped or independent or sampling.withheld else copied_rows(study.training)
    given = GivenModel.fit(baseline, study.training, labels) if predicted else None
    if hidden:
        notes.append(hidden.note)
        sampling = replace(sampling, withheld=sampling.withheld or hidden.obstacle(holdout, terms.delta))
        study = replace(study, hidden=Labels(hidden.frame, holdout.train, "class"))
    study = replace(study, holdout=replace(holdout, sampling=sampling), unusable=unusable + ids, given=given)

    proposal = family.propose(study)
    selection = certify(proposal.ranking, progress=progress)
    details = _details(study, proposal, selection, latest)
    notes += [] if sampling.withheld else _size_notes(study, proposal, selection)
    test = proposal.ranking.test
    figures = proposal.baseline.quality(test) if test else {}
    figures |= proposal.exact_figures
    result = Compression(
        selection, proposal.family, tuple(frame.columns), label, details, figures, tuple(notes)
    )
    return replace(result, reference=Reference.of(study, proposal, selection))
