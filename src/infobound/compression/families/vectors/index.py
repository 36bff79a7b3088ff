"""The user's search: which vectors are indexed, which are queries, and what a codec's search finds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from infobound.compression.families.vectors.codec import Codec
from infobound.data.checks import Array
from infobound.data.holdout import Part, cached_by_part
from infobound.metrics.neighbours import ExactSearch, best_matches, blocks_of
from infobound.metrics.recall import Search


def codec_recalls(codec: Codec, codes: Array, exact: ExactSearch) -> Array:
    """For each query, kept at full precision: the recall of a search among the indexed vectors' codes."""
    decoded = (codec.decode(codes[some]) for some in blocks_of(len(codes), codec.project.dimensions))
    with np.errstate(over="ignore", invalid="ignore"):  # a score that overflows finds nothing
        found = best_matches(codec.project.of_queries(exact.queries), decoded, exact.k, codec.by_product)
    return exact.recalls(found)


@dataclass(frozen=True)
class SearchIndex:
    search: Search
    fetch: Callable[[Array], Array]
    """Gives the vectors of some rows."""
    width: int
    rows: Array
    """Those that the test's queries search among, in order."""
    for_ranking: Array = field(repr=False)
    """Which of them the ranking queries search among."""
    queries: Callable[[Part], Array]

    def sample(self, rows: int, queries: int, rng: np.random.Generator) -> Self:
        """A smaller search, for figures that are not certified."""
        allowed = self.rows[self.for_ranking]
        chosen = np.sort(rng.permutation(allowed)[:rows])
        return replace(
            self,
            rows=chosen,
            for_ranking=np.ones(len(chosen), bool),
            queries=lambda part: self.queries(part)[:queries],
        )

    def _searched(self, part: Part) -> Array | slice:
        return slice(None) if part.is_test else self.for_ranking

    @cached_by_part
    def _exact(self, part: Part) -> ExactSearch:
        return ExactSearch(self.search, self.queries(part), self.rows[self._searched(part)], self.fetch)

    def encode(self, codec: Codec) -> Array:
        blocks = blocks_of(len(self.rows), self.width)
        return np.concatenate([codec.encode(self.fetch(self.rows[some])) for some in blocks])

    def recalls(self, codec: Codec, codes: Array, part: Part) -> Array:
        """For each of the part's queries. ``codes`` is what `encode` gave."""
        return codec_recalls(codec, codes[self._searched(part)], self._exact(part))
