"""`compress`: from a table and a label to the smallest code that provably keeps a floor."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from infobound.compression.check import mark_rows
from infobound.compression.families.base import Details, Family, Proposal, Study
from infobound.compression.families.catalogue import FAMILIES
from infobound.compression.families.vectors.candidates import ACCURACY, RECALL
from infobound.compression.label import Label
from infobound.compression.latest import Latest
from infobound.compression.result import Compression
from infobound.compression.suspects import copied_rows, screen_columns
from infobound.data.checks import as_frame, check_choice, check_count, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.decoders.targets import Labels, label_frame
from infobound.dependence.review import review_rows
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Floor, Requirement
from infobound.selection.certify import certify
from infobound.selection.ranking import Terms
from infobound.selection.result import Selection

MIN_ROWS = 5
_SMALL_TABLE = 10_000


def _requirements(
    floor: Floor, unit: str, min_accuracy: float | None, min_recall: float | None
) -> list[Requirement]:
    scores = {(ACCURACY, "accuracy"): min_accuracy, (RECALL, "recall"): min_recall}
    extra = [
        Requirement.of(v, None, name).about(metric) for (name, metric), v in scores.items() if v is not None
    ]
    if any(each.share for each in extra):
        raise InputError("min_accuracy and min_recall are numbers between 0 and 1, such as 0.9.")
    return [Requirement.of(floor, unit), *extra]


def _check_options(family: type[Family], **options: Any) -> None:
    for option, value in options.items():
        if value is not None and option not in family.options:
            takers = " or ".join(repr(by) for by, each in FAMILIES.items() if option in each.options)
            raise InputError(f"{option} applies to by={takers} only.")


def _split(family: type[Family], holdout: Holdout) -> Holdout:
    units = holdout.units
    if units < MIN_ROWS:
        raise InputError(
            f"At least {MIN_ROWS} {'groups' if holdout.grouped else 'rows'} are needed, not {units}."
        )
    enough = max(family.max_train_rows / holdout.rows, min(units, 1000) / units)
    share = min(family.train_shares[units >= _SMALL_TABLE], enough)
    return holdout.split(share, most_train=family.max_train_rows, most_held=family.max_test_rows)


def _details(
    study: Study, proposal: Proposal, selection: Selection, latest: Latest | None
) -> dict[str, Details]:
    """A description of each certified candidate."""
    family, ranking, details = proposal.family, proposal.ranking, {}
    marks = cache(lambda needed: mark_rows(study.frame, family.schema, needed))
    for contender in ranking.contenders:
        if ranking.test and (name := str(contender.name)) in selection.certified:
            details[name] = contender.fetch().describe(ranking.test, contender.prepared[0])
            details[name]["marks"] = marks(tuple(family.needs(name)))
            if latest:
                estimate = contender.forecasts[0].estimate / nats_per(selection.unit)
                details[name]["latest"] = latest.compare(
                    family, name, estimate, study.labels.kind, selection.unit
                )
            study.progress("Describing", len(details), len(selection.certified))
    return details


def compress(
    X: Any,
    y: Any = None,
    *,
    by: str = "segments",
    floor: Floor = None,
    delta: float = 0.05,
    groups: Any = None,
    independent: bool = False,
    time: Any = None,
    cost: Mapping[Any, float] | None = None,
    max_size: int | None = None,
    min_accuracy: float | None = None,
    min_recall: float | None = None,
    keep_ids: bool = False,
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Compression:
    """The smallest code T of X with I(T;Y) ≥ floor: P(one is returned and falls short) ≤ δ.

    The rows must be independent draws. They are split here, and nothing is fitted on the test rows.

    Args:
        X: A table of numbers, categories and dates, with or without missing values; or vectors.
        y: Classes or numbers. With ``by="bytes"``, None makes the vectors their own target.
        by: "segments", "rules", "columns" or "bytes".
        floor: An amount of information; a share of the uncompressed input's estimate, such as "90%"; or
            None for a menu of simultaneous bounds.
        groups: Marks rows that are not independent. They stay on one side of the split.
        independent: Vouches for the rows. Otherwise nothing is certified if they are evidently dependent.
        time: Dates or numbers. The latest fifth of the rows is then set aside, to show what the code keeps
            on them, and the certificate is about the earlier rows.
        cost: With ``by="columns"``, a cost for each column's name.
        max_size: The most segments, rules, columns or bytes to consider.
        min_accuracy: With ``by="bytes"``, a further certified floor on a linear classifier's accuracy.
        min_recall: With ``by="bytes"``, a further certified floor on recall@10.
        keep_ids: Use columns that look like row ids. By default they are left out and named.
        target_type: "class" or "numeric" overrides the guess for a label of numbers.
        n_jobs: Processes for the sweeps, as in joblib.
    """
    family = FAMILIES[check_choice(by, FAMILIES, "by")]
    _check_options(family, cost=cost, min_accuracy=min_accuracy, min_recall=min_recall)
    terms = Terms(_requirements(floor, unit, min_accuracy, min_recall), delta, unit)
    if y is None and not family.reads_vectors:
        raise InputError(f"Compressing by {by} needs a label y.")
    if cost is not None and not isinstance(cost, Mapping):
        raise InputError("cost must be a dict with a number for each column.")
    max_size = None if max_size is None else check_count(max_size, "max_size")
    same_rows(X=X, y=y, groups=groups, time=time)
    frame = as_frame(X, "X")
    family.check_table(frame)
    outcome = frame if y is None else label_frame(y)
    holdout = Holdout.of(len(frame), rng, frame, None if y is None else outcome, groups=groups, time=time)
    holdout = _split(family, holdout)
    latest = None if time is None else Latest.of(holdout, time, frame, outcome)
    labels = Labels(outcome, holdout.train, "numeric" if y is None else target_type)
    label = Label.of(labels, named=y is not None)
    if label.kind == "vector" and not family.reads_vectors:
        raise InputError(f"Compressing by {by} needs a label of classes or of one number, not vectors.")
    study = Study(frame, labels, label.classes, holdout, terms, max_size, cost, n_jobs, progress)
    notes = [latest.note] if latest else []
    used = frame
    if not family.reads_vectors:
        ids, remarks = screen_columns(study.frame, holdout.train, holdout.rows, study.target, keep_ids)
        used, notes = frame.drop(columns=ids) if ids else frame, notes + remarks
    sampling = review_rows(
        None if y is None else used,
        outcome,
        holdout.groups,
        independent=independent,
        unit=unit,
        rows=holdout.earlier,
    )
    study = replace(study, _table=used, holdout=replace(holdout, sampling=sampling))
    notes += [] if holdout.grouped or independent or sampling.withheld else copied_rows(study.frame)

    proposal = family.propose(study)
    ranking = proposal.ranking
    selection = certify(ranking, progress=progress)
    details = _details(study, proposal, selection, latest)
    best = max(contender.forecasts[0].estimate for contender in ranking.contenders)
    if (
        not sampling.withheld
        and family.output != "kept"
        and best < (selection.floor or 0) * nats_per(unit) < ranking.reference
    ):
        notes.append(
            "The uncompressed input seems to reach this floor: a larger max_size (--max-size) might."
        )
    baseline = proposal.full_model.describe(ranking.test, None)["quality"] if ranking.test else {}
    baseline |= {RECALL: 1.0} if family.reads_vectors else {}
    return Compression(
        selection, proposal.family, tuple(frame.columns), label, details, baseline, tuple(notes)
    )
