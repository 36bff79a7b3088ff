"""What each vector is used for: fitting codecs, filling the index, or querying it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from infobound.compression.families.base import Study
from infobound.compression.families.vectors.index import SearchIndex
from infobound.data.checks import Array, as_floats, as_frame
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, Part, cached_by_part
from infobound.data.sampling import Sampling
from infobound.data.schema import Schema
from infobound.decoders.quantisers import Quantiser, medians_by
from infobound.decoders.targets import Target
from infobound.metrics.catalogue import at_least
from infobound.metrics.neighbours import blocks_of
from infobound.metrics.recall import IN_AN_INDEX, Search
from infobound.metrics.requirement import Requirement
from infobound.selection.ranking import Terms

_RANKING_QUERIES = 1000
_SET_ASIDE = 2000
"""The most vectors that are kept out of the index to test recall alone."""
_TEST_QUERIES = 5000
_SHOWN_INDEX = 10_000
"""Where recall is shown and not certified."""
_COPIED_SHARE = 0.1


def _read_queries(queries: Any, schema: Schema) -> Array:
    """By the names of the fitted columns if it has them, and otherwise by position."""
    frame = as_frame(queries, "queries")
    frame = frame[schema.names] if set(schema.names) <= set(frame.columns) else frame
    if frame.shape[1] != len(schema.names):
        raise InputError(f"queries have {frame.shape[1]} dimensions, but X has {len(schema.names)}.")
    if len(frame) < 2:
        raise InputError("At least 2 queries are needed, and about a thousand for a tight certificate.")
    return as_floats(frame, "queries")


def _ranked_and_tested(holdout: Holdout, most_tested: int) -> Holdout:
    """Of the held rows, up to a third rank, and up to so many of the others test."""
    ranking = int(np.clip(len(holdout.held) // 3, 1, _RANKING_QUERIES))
    return holdout.in_sequence(holdout.held[: ranking + most_tested], ranking)


class VectorRows:
    """With a label to keep, codecs and decoders fit four fifths of the training rows, and the rest rank.

    If only recall is asked for, all training rows fit, and only the test's queries stay out of the index.
    """

    def __init__(self, study: Study, schema: Schema, quantiser: Quantiser | None) -> None:
        self.study, self.schema, self._quantiser = study, schema, quantiser
        options = study.options
        self.search = Search.of(options["metric"], options["k"])
        self.given = None if options["queries"] is None else _read_queries(options["queries"], schema)
        self.search_only = self._only_recall_asked()
        self.certifies_recall = self.search_only or options["min_recall"] is not None
        fits = self.search_only | (study.holdout.folds(5, "training rows") > 0)
        self.fitting_rows = study.holdout.train[fits]
        self.fitting = np.ascontiguousarray(schema.encode(study.frame)[fits])
        self.target = Target(study.target.kind, study.target.values[fits], study.holdout.streams)
        if not self.search_only:
            self.holdout = study.holdout.ranked_on_train(~fits)[0]
        elif self.given is None:
            self.holdout = _ranked_and_tested(study.holdout, _SET_ASIDE)
        else:
            self.holdout = self._query_holdout

    def _only_recall_asked(self) -> bool:
        """Without a label or any requirement, naming a search asks for a menu of recalls."""
        study, options = self.study, self.study.options
        asked = {each.metric for each in study.terms.requirements if each.binding}
        named = any(options[name] is not None for name in ("min_recall", "queries", "metric", "k"))
        plain = study.target.kind == "vector" and not len(study.holdout.latest)
        return (
            plain
            and named
            and asked <= {"recall"}
            and (self.given is not None or len(study.holdout.held) > 1)
        )

    @cached_property
    def _query_holdout(self) -> Holdout:
        assert self.given is not None
        own = self.study.holdout
        if own.weights is not None:
            raise InputError("weights describe the rows of X, so they cannot be combined with queries.")
        holdout = Holdout.of(len(self.given), own.streams.seed, self.given, own.streams.data_hash)
        holdout = replace(holdout, sampling=Sampling(vouched=own.sampling.vouched))
        return _ranked_and_tested(holdout.split(), _TEST_QUERIES)

    def _queries(self, part: Part) -> Array:
        if self.given is None:
            return self.vectors(part)[: _TEST_QUERIES if part.is_test else _RANKING_QUERIES]
        held, ranking = self._query_holdout.held, len(self._query_holdout.rank)
        return self.given[held[ranking:] if part.is_test else held[:ranking]]

    def _fetch(self, rows: Array) -> Array:
        return np.ascontiguousarray(self.study.indexed(rows).to_numpy(np.float64))

    def _refuse_indexed_queries(self, index: SearchIndex) -> None:
        """Rows of X would find themselves, in codes that were fitted to them."""
        queries = [row.tobytes() for row in index.queries(self.holdout.rank).astype(np.float32)]
        unmet = set(queries)
        for some in blocks_of(len(index.rows), index.width):
            unmet.difference_update(map(bytes, self._fetch(index.rows[some]).astype(np.float32)))
        copied = np.mean([query not in unmet for query in queries])
        if copied > _COPIED_SHARE:
            raise InputError(
                f"About {copied:.0%} of the queries are rows of X, and would find themselves. Leave out "
                "queries, and some rows are set aside for you; or if your real queries are such copies, "
                "say so with independent=True (--independent)."
            )

    @cached_property
    def index(self) -> SearchIndex:
        """It is fixed before the test, and holds no row that any requirement is tested on."""
        if self.search_only and self.given is not None:
            rows, for_ranking = np.arange(self.study.holdout.rows), np.ones(self.study.holdout.rows, bool)
        else:
            rows, for_ranking = self.holdout.searchable()
        index = SearchIndex(self.search, self._fetch, self.fitting.shape[1], rows, for_ranking, self._queries)
        if not self.certifies_recall:
            return index.sample(_SHOWN_INDEX, _RANKING_QUERIES, self.holdout.streams("shown index"))
        if for_ranking.sum() <= self.search.k:
            raise InputError(
                f"Recall of the {self.search.k} nearest needs more vectors than that to search among, "
                f"and there are {for_ranking.sum()} besides the queries."
            )
        if self.given is not None and not self.holdout.sampling.vouched:
            self._refuse_indexed_queries(index)
        return index

    def _worded(self, requirement: Requirement) -> Requirement:
        indexed, total = len(self.index.rows), self.study.holdout.rows
        whom = "a new vector as the query" if self.given is None else "independent queries like those given"
        which = f"these {total:,}" if indexed == total else f"{indexed:,} of these {total:,}"
        caveat = "The query keeps its full precision, and the whole index is searched."
        caveat += " The index leaves out the rows that were held for the test." * (indexed < total)
        return self.search.worded(requirement, f"for {whom}{IN_AN_INDEX}{which} vectors", caveat)

    @property
    def terms(self) -> Terms:
        terms, floor = self.study.terms, self.study.options["min_recall"]
        asked = [at_least("recall", floor, "min_recall")] if self.search_only else terms.requirements
        return replace(terms, requirements=[self._worded(each) for each in asked])

    @cached_property
    def quantiser(self) -> Quantiser:
        return self._quantiser or self.target.quantiser(int(np.clip(len(self.fitting) // 8, 2, 1024)))

    @cached_property
    def fitting_levels(self) -> Array:
        return self.quantiser(self.target.values)

    @cached_property
    def medians(self) -> Array:
        """Of a numeric label, in each of its levels."""
        if self.target.kind != "numeric":
            return np.empty(0)
        return medians_by(self.fitting_levels, self.target.values, count=2)

    @cached_by_part
    def vectors(self, part: Part) -> Array:
        return self.schema.encode(self.study.inputs(part))

    @cached_by_part
    def levels(self, part: Part) -> Array:
        return self.quantiser(self.study.labels.on(part))
