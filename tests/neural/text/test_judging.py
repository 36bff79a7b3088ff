"""A narrow student is read by the shared decoders, where they find more than the teacher's cells show."""

import math

import numpy as np
import pytest

from infobound.metrics.recall import Search
from infobound.metrics.requirement import Requirement
from infobound.neural.text.corpus import GivenTexts, TeacherLevels, split_corpus
from infobound.neural.text.judging import JudgedVectors, TeacherNeighbours, empty_ranking
from infobound.selection.ranking import Terms


@pytest.mark.parametrize("noise", [0.2, 1e3])
def test_a_narrow_student_certifies_most_of_the_truth_and_no_more(noise):
    rng = np.random.default_rng(0)
    corpus, holdout = split_corpus(GivenTexts.of([f"text {at}" for at in range(4000)]), 0)
    teacher = rng.normal(size=(4000, 40))
    student, truth = teacher[:, :2] + noise * rng.normal(size=(4000, 2)), math.log1p(noise**-2)
    levels = TeacherLevels.fit(corpus, teacher, 4096, rng)
    neighbours = TeacherNeighbours.of(corpus, teacher, Search("cosine", 10))
    ranking = empty_ranking(Terms([Requirement.of(None, "nats")]), holdout, levels, neighbours, "size", True)
    own, either = (
        ranking.evidence(
            ranking.add("a", JudgedVectors(levels, levels.likelihoods(student), [], narrow), 0), 0
        ).lower(0.05)
        for narrow in (None, levels.narrow(student))
    )
    assert own <= 0.4 * truth
    assert 0.7 * truth - 1e-3 <= either <= truth
