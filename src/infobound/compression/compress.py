"""`compress`: from a table and a label to the smallest code that provably keeps a floor."""

from collections.abc import Mapping
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np

from infobound.compression.families.base import Study, TestRows
from infobound.compression.families.vectors.family import ACCURACY, RECALL, check_vectors
from infobound.compression.label import Label
from infobound.compression.latest import Latest
from infobound.compression.result import FAMILIES, Compression
from infobound.compression.reuse import mark_rows
from infobound.compression.suspects import copied_rows, id_columns, warnings_about
from infobound.data.checks import as_frame, check_choice, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes, one_per_group, split_rows
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.targets import Target, label_frame
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Floor, Requirement
from infobound.selection.certify import Entry, Rules, Split, certify

MIN_ROWS = 5
MAX_COLUMNS = 10_000
_SMALL_TABLE = 10_000


def _requirements(by: str, floor: Floor, unit: str, scores: dict[str, float | None]) -> list[Requirement]:
    extra = [Requirement.of(value, None, name) for name, value in scores.items() if value is not None]
    if extra and by != "bytes":
        raise InputError("min_accuracy and min_recall apply to by='bytes' only.")
    if any(each.share for each in extra):
        raise InputError("min_accuracy and min_recall are numbers between 0 and 1, such as 0.9.")
    return [Requirement.of(floor, unit), *extra]


def compress(
    X: Any,
    y: Any = None,
    *,
    by: str = "segments",
    floor: Floor = None,
    delta: float = 0.05,
    groups: Any = None,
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
    family, rules = FAMILIES[check_choice(by, FAMILIES, "by")], Rules(delta, unit)
    requirements = _requirements(by, floor, unit, {ACCURACY: min_accuracy, RECALL: min_recall})
    if y is None and by != "bytes":
        raise InputError(f"Compressing by {by} needs a label y.")
    if cost is not None and (by != "columns" or not isinstance(cost, Mapping)):
        raise InputError("cost applies to by='columns' only, as a dict with a number for each column.")
    if max_size is not None and (not isinstance(max_size, Integral) or max_size < 1):
        raise InputError(f"max_size must be a positive whole number, not {max_size!r}.")
    rows = same_rows(X=X, y=y, groups=groups, time=time)
    frame, group = as_frame(X, "X"), group_codes(groups)
    if by == "bytes":
        check_vectors(frame)
    elif frame.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}.")
    labels = frame if y is None else label_frame(y)
    latest = None if time is None else Latest.of(time, frame, labels)
    if latest:
        frame, labels, rows = frame.take(latest.earlier), labels.take(latest.earlier), len(latest.earlier)
        group = None if group is None else group_codes(group[latest.earlier])
    units = rows if group is None else int(group.max()) + 1
    if units < MIN_ROWS:
        raise InputError(
            f"At least {MIN_ROWS} {'rows' if group is None else 'groups'} are needed, not {units}."
        )

    streams = Streams.of(rng, frame, None if y is None else labels, group)
    share = min(
        family.study_shares[units >= _SMALL_TABLE],
        max(family.max_study_rows / rows, min(units, 1000) / units),
    )
    studied, tested = split_rows(rows, [share], streams("split"), group)
    studied = studied[: family.max_study_rows]
    tested = one_per_group(tested, group, streams("test rows"))[: family.max_test_rows]
    ordered = labels.take(np.concatenate([studied, tested]))
    label, values = Label.read(ordered, len(studied), "numeric" if y is None else target_type, y is not None)
    if label.kind == "vector" and by != "bytes":
        raise InputError(f"Compressing by {by} needs a label of classes or of one number, not vectors.")
    if min_accuracy is not None and label.kind != "class":
        raise InputError("min_accuracy needs a label of classes.")

    known, notes = frame.take(studied), [latest.note] if latest else []
    if by != "bytes":
        ids = id_columns(known, studied, rows)
        listed = ", ".join(map(repr, ids))
        if ids and not keep_ids:
            if len(ids) == frame.shape[1]:
                raise InputError(
                    f"Every column looks like a row id ({listed}); keep_ids (--keep-ids) uses them."
                )
            known = known.drop(columns=ids)
            notes.append(f"Left out as a row id: {listed}. Use keep_ids=True (--keep-ids) if that is wrong.")
        elif ids:
            notes.append(f"Kept although it looks like a row id: {listed}.")
        notes += warnings_about(known, Target(label.kind, values[: len(studied)], streams))
    notes += copied_rows(known) if group is None else []

    study = Study(
        known,
        label.kind,
        values[: len(studied)],
        label.classes,
        None if group is None else group[studied],
        streams,
        len(tested),
        requirements,
        rules.delta,
        max_size,
        cost,
        n_jobs,
        progress,
    )
    offer = family.offer(study)

    # Nothing above has seen a test row, and nothing below is fitted to one before it is tested.
    test = TestRows(frame.take(tested)[list(known.columns)], values[len(studied) :])
    proposals = {proposal.name: proposal for proposal in offer.proposals}
    codes = dict(zip(proposals, offer.family.encode(test.frame, list(proposals)), strict=True))
    entries = [
        Entry(p.name, p.cost, p.forecasts, partial(p.game, test, codes[p.name])) for p in offer.proposals
    ]
    classes = int(values.max()) + 1 if label.kind == "class" else None
    split = Split(streams, units, offer.ranking_rows, len(tested), group is not None, True, classes)
    selection = certify(entries, requirements, rules, split, offer.cost_name, [offer.reference], progress)

    details = {}
    marks = cache(lambda needed: mark_rows(known, offer.family.schema, needed))
    for done, name in enumerate(map(str, selection.certified), 1):
        details[name] = proposals[name].describe(test, codes[name])
        details[name]["marks"] = marks(tuple(offer.family.needs(name)))
        if (edges := proposals[name].label_edges) is not None:
            details[name]["label_edges"] = edges.tolist()
        if latest:
            estimate = proposals[name].forecasts[0].estimate / nats_per(unit)
            details[name]["latest"] = latest.compare(offer.family, name, estimate, label.kind, unit)
        progress("Describing", done, len(selection.certified))
    best = max(proposal.forecasts[0].estimate for proposal in offer.proposals)
    if by != "columns" and best < (selection.floor or 0) * nats_per(unit) < offer.reference:
        notes.append(
            "The uncompressed input seems to reach this floor: a larger max_size (--max-size) might."
        )
    inputs = tuple(frame.columns)
    return Compression(selection, offer.family, inputs, label, details, offer.baseline(test), tuple(notes))
