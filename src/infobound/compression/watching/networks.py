"""`check` for what the neural package certifies: a student on new texts, and a network on new rows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from infobound.betting.games import ScoreGame
from infobound.compression.watching.check import Check, Finding, concluded, decide, risks
from infobound.compression.watching.retest import KEEPS, Trial
from infobound.data.checks import check_fraction
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.information.bound import mutual_information
from infobound.measures.units import rounded_down
from infobound.metrics.recall import Search
from infobound.metrics.requirement import Requirement
from infobound.selection.ranking import Terms

if TYPE_CHECKING:
    from infobound.neural.result import VariationalEncoder
    from infobound.neural.text.result import Distillation

_FITTED_SHARE = 0.25
"""Of the marked training texts. Fewer may be common texts that have come up again."""


def check_student(
    result: "Distillation",
    texts: Any,
    *,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    delta: float | None = None,
    rng: Seed = 0,
    progress: Progress = silent,
) -> Check:
    """The teacher is run again. Cells, decoders and the index are made from some of the new texts."""
    from infobound.neural.text import models
    from infobound.neural.text.cache import Cache
    from infobound.neural.text.corpus import GivenTexts, TeacherLevels, marks_of, split_corpus
    from infobound.neural.text.judging import JudgedVectors, TeacherNeighbours, empty_ranking

    selection, run, student = result.selection, result.run, result.model()
    delta = check_fraction(selection.delta if delta is None else delta)
    if selection.grouped and groups is None:
        raise InputError("This student was certified with groups, so check needs the new texts' groups too.")
    corpus, holdout = split_corpus(GivenTexts.of(texts, None, groups, weights), rng)
    if run.marks and (met := np.isin(run.marks, marks_of(corpus.texts)).mean()) > _FITTED_SHARE:
        raise InputError(
            f"These texts include about {met:.0%} of those that the student was trained on, which would "
            "flatter it: check new texts only."
        )
    teacher = models.load_teacher(run.teacher, run.teacher_pooling, str(student.device), run.teacher_prompt)
    vectors = Cache.at(None, progress).vectors(teacher, corpus.texts, "Running the teacher")
    levels = TeacherLevels.fit(corpus, vectors, run.levels, holdout.streams("levels"))
    # The student has seen none of these texts, so all outside the test may fill an index of the fitted size.
    unseen = replace(corpus, calibration=np.append(corpus.calibration, corpus.training))
    neighbours = TeacherNeighbours.of(unseen, vectors, Search("cosine", run.k), run.indexed)
    terms = Terms([each for each in selection.requirements if each.binding], delta, selection.unit)
    ranking = empty_ranking(terms, holdout, levels, neighbours, selection.cost_name, independent)
    codes = result.transform(corpus.texts)
    recalls = neighbours.recalls(codes)
    judged = JudgedVectors(levels, levels.likelihoods(codes), recalls, levels.narrow(codes))
    contender = ranking.add(result.chosen, judged, 0)

    def finding(at: int, requirement: Requirement) -> Finding:
        metric, level = ranking.metrics[at], ranking.levels[at]

        def refuted(risk: float) -> bool:
            if requirement.metric != "recall":  # vectors never repeat, so information has no upper bound
                return False
            misses = 1 - np.concatenate(recalls)
            asking = np.concatenate(neighbours.queries)
            game = ScoreGame(misses, len(recalls[0]), holdout.weights_of(asking))
            return game.passes(1 - float(rounded_down(level)), risk)

        trial = Trial(
            f"{KEEPS} {metric.worded(requirement)}",
            metric.outer(contender.forecasts[at].estimate),
            lambda risk: ranking.evidence(contender, at).passes(level, risk),
            refuted,
        )
        return decide(requirement.column, requirement.level, trial, *risks(delta, len(terms.requirements)))

    blank = Check("undecided", "", delta, selection.unit, holdout.units, ranking.holdout.drawn)
    found = concluded(blank, [finding(*each) for each in enumerate(ranking.terms.requirements)])
    if models.model_hash(teacher) == run.teacher_hash:
        return found
    changed = f" The teacher is {run.teacher} as it loads now, which differs from the one that was recorded."
    return replace(found, sentence=found.sentence + changed)


def check_network(
    result: "VariationalEncoder",
    X: Any,
    y: Any,
    *,
    delta: float | None = None,
    allow_changes: bool = False,
    **sampling: Any,
) -> Check:
    """``sampling`` holds groups, weights, independent and rng, as `mutual_information` takes them.

    The candidate that a share was of is not saved, so the amount that the share came to is tested.
    """
    selection, codes = result.selection, result.transform(X, allow_changes=allow_changes)
    delta, asked = check_fraction(selection.delta if delta is None else delta), selection.requirements[0]
    if selection.grouped and sampling.get("groups") is None:
        raise InputError("This encoder was certified with groups, so check needs the new rows' groups too.")
    assert asked.floor is not None
    floor, kind = (
        Requirement.of(asked.floor, selection.unit),
        "numeric" if result.training["levels"] else "class",
    )
    if codes.dtype.kind in "iu":
        codes = codes.astype(str)  # symbols, whose numbers mean nothing
    bound = mutual_information(codes, y, delta=delta, target_type=kind, unit=selection.unit, **sampling)
    blank = Check("undecided", "", delta, selection.unit, bound.rows, bound.sampling, floor=asked.floor)
    if bound.sampling.withheld:
        return replace(blank, sentence=f"Undecided: {bound.sampling.withheld}")
    holds = bound.lower >= asked.floor
    finding = Finding(
        floor.name, f"{KEEPS} {floor}", "holds" if holds else "undecided", asked.floor, bound.estimate
    )
    found = concluded(replace(blank, estimate=bound.estimate), [finding])
    if not asked.is_share:
        return replace(found, lower=bound.lower)
    note = " That is the amount that the certified share came to; the share itself was not retested."
    return replace(found, lower=bound.lower, sentence=found.sentence + note)
