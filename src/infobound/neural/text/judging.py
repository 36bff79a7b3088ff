"""Students as candidates: what they keep of the teacher's information, and of its neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, Part
from infobound.decoders.targets import Labels
from infobound.dependence.review import review_rows
from infobound.metrics.base import Baseline, Reading
from infobound.metrics.neighbours import ExactSearch, best_matches, blocks_of, unit_rows
from infobound.metrics.recall import Search
from infobound.metrics.requirement import Requirement
from infobound.neural.text.corpus import Corpus, TeacherLevels
from infobound.selection.candidates import Likelihoods
from infobound.selection.ranking import Ranking, Terms

_RANKING_QUERIES, _TEST_QUERIES = 1000, 3000


@dataclass(frozen=True)
class TeacherNeighbours:
    """Test texts search among the calibration and ranking texts, on which no student trains.

    For the ranking, some of the ranking texts search among the others.
    """

    search: Search
    queries: tuple[Array, Array]
    """Positions in the corpus: for the ranking, and for the test."""
    exact: tuple[ExactSearch, ExactSearch]

    @classmethod
    def of(cls, corpus: Corpus, vectors: Array, search: Search, most: int | None = None) -> Self:
        """``vectors`` are the teacher's, and the index holds at ``most`` so many."""
        ranking, test = np.split(corpus.held_out, [len(corpus.held_out) - corpus.test_rows])
        asking, others = np.split(ranking, [np.clip(len(ranking) // 2, 1, _RANKING_QUERIES)])

        def exact(queries: Array, indexed: Array) -> ExactSearch:
            return ExactSearch(
                search, vectors[queries], np.append(corpus.calibration, indexed)[:most], vectors.__getitem__
            )

        test = test[:_TEST_QUERIES]
        return cls(search, (asking, test), (exact(asking, others), exact(test, ranking)))

    @property
    def indexed(self) -> int:
        return len(self.exact[1].indexed)

    def recalls(self, codes: Array) -> list[Array]:
        """Of the ranking queries and of the test's, from a student's vectors for the whole corpus."""
        codes, recalls = unit_rows(codes), []
        for queries, exact in zip(self.queries, self.exact, strict=True):
            blocks = (codes[exact.indexed[some]] for some in blocks_of(len(exact.indexed), codes.shape[1]))
            recalls.append(exact.recalls(best_matches(codes[queries], blocks, exact.k, by_product=True)))
        return recalls

    def worded(self, requirement: Requirement) -> Requirement:
        setting = f"against the teacher's neighbours, for a new text among {self.indexed:,} unseen ones"
        return self.search.worded(requirement, setting, "The student encodes both the query and the index.")


class JudgedVectors(Likelihoods):
    """An encoder as a candidate: what a decoder reads from its vectors, and the neighbours that they find."""

    def __init__(
        self, levels: TeacherLevels, likelihoods: Array, recalls: list[Array], narrow: Array | None = None
    ) -> None:
        """``likelihoods`` and ``narrow`` are from the methods of ``levels`` with those names."""
        super().__init__(np.bincount(levels.corpus.held_out, likelihoods, len(levels.corpus.texts)))
        self._levels, self._recalls, self._narrow = levels, recalls, narrow

    def reading(self, part: Part) -> Reading | None:
        if self._narrow is None:
            return None
        places = pd.Index(self._levels.corpus.held_out).get_indexer(part.rows)
        return Reading(as_frame(self._narrow[places], "codes"), self._levels.vector_labels)

    def recalls(self, part: Part) -> Array:
        return self._recalls[part.is_test]


def empty_ranking(
    terms: Terms,
    holdout: Holdout,
    levels: TeacherLevels,
    neighbours: TeacherNeighbours,
    cost_name: str,
    independent: bool,
) -> Ranking[JudgedVectors]:
    """With the teacher as its baseline."""
    k, asked = neighbours.search.k, {each.metric for each in terms.requirements if each.binding}
    if "recall" in asked and neighbours.indexed <= k:
        raise InputError(
            f"Recall of the {k} nearest needs more texts: only {neighbours.indexed} are left to search among."
        )
    cells = f"which of {len(levels.centroids.centres):,} cells its own vector lies in"
    labels = Labels(pd.DataFrame({cells: levels.labels}), holdout.train, "class")
    sampling = review_rows(None, pd.DataFrame(), holdout.groups, independent=independent)
    terms = replace(terms, requirements=[neighbours.worded(each) for each in terms.requirements])
    teacher = Baseline(JudgedVectors(levels, levels.likelihoods(levels.teacher), []), "the teacher")
    return Ranking.of(terms, replace(holdout, sampling=sampling), {None: labels}, cost_name, teacher)
