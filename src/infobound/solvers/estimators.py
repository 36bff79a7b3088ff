"""The IB solvers as scikit-learn estimators."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from infobound.data.checks import Array, check_count, check_range
from infobound.data.errors import InputError
from infobound.data.streams import Seed, Streams
from infobound.measures.plugin import information
from infobound.measures.units import nats_per
from infobound.solvers.base import Bottleneck, dense
from infobound.solvers.clusters import TINY, MergeTree, equal_laws, log, merge_tree, pool, renumber
from infobound.solvers.curve import bottleneck_curve
from infobound.solvers.floor import floor_in_nats, solve_floor
from infobound.solvers.moves import joining_costs
from infobound.solvers.problem import MAX_BETA
from infobound.solvers.sequential import rows_of, sequential_partition


@dataclass(eq=False, repr=False)
class InformationBottleneck(Bottleneck):
    """The classical (γ = 1), deterministic (γ = 0) or generalised IB, at a given β or a given floor.

    Args:
        beta: Minimise H(T) − γ H(T|X) − β I(T;Y).
        floor: Or minimise H(T) − γ H(T|X) subject to I(T;Y) ≥ floor.
        n_clusters: The most clusters. Given alone, they keep as much as they can (β = 10⁶); with none of
            the three, the floor is "90%".
        data: "samples", "table", or "auto": samples if y is given.

    The other arguments are those of `bottleneck_curve`. Fitting sets ``encoder_``, ``labels_``,
    ``joint_`` (of T and Y), ``n_clusters_``, ``rate_``, ``relevance_``, ``entropy_``, ``beta_``,
    ``n_iter_`` and ``converged_``. The measures are of the fitted table, and promise nothing of new rows.
    """

    beta: float | None = None
    _: KW_ONLY
    floor: float | str | None = None
    gamma: float = 1.0
    n_clusters: int | None = None
    data: str = "auto"
    unit: str = "nats"
    restarts: int | None = None
    tol: float | None = None
    max_iter: int = 2000
    random_state: Seed = 0

    def _solve(self, table: sparse.csr_array) -> None:
        if self.beta is not None and self.floor is not None:
            raise InputError("Give beta or floor, not both.")
        self._fitted_rows = joint = dense(table)
        shared = ("gamma", "n_clusters", "unit", "restarts", "tol", "max_iter")
        options: dict[str, Any] = {"rng": self.random_state} | {name: getattr(self, name) for name in shared}
        if self.beta is None and (self.floor is not None or self.n_clusters is None):
            found = solve_floor(joint, "90%" if self.floor is None else self.floor, **options)
            encoder, rate, self.beta_ = found.encoder, found.rate, found.beta
            self.converged_, self.n_iter_ = found.converged, found.n_iter
        else:
            self.beta_ = 1e6 if self.beta is None else check_range(self.beta, "beta", 0, MAX_BETA)
            curve = bottleneck_curve(joint, self.beta_, **options)
            encoder, rate = curve.encoder(0), float(curve.rate[0])
            self.converged_, self.n_iter_ = bool(curve.converged[0]), curve.n_iter
        self._keep(table, encoder.argmax(axis=1) if self.gamma == 0 else encoder, rate * nats_per(self.unit))

    def _code_new_rows(self, table: Array) -> Array:
        scores = log(self.joint_.sum(axis=1)) + self.beta_ * self._scores(table)
        return scores.argmax(axis=1) if self.gamma == 0 else softmax(scores / self.gamma, axis=1)


@dataclass(eq=False, repr=False)
class AgglomerativeIB(Bottleneck):
    """Merge the two clusters that lose least about Y, again and again, and cut the tree.

    Args:
        n_clusters: Where to cut. Rows with equal p(y|x) always stay together, so there may be fewer.
        floor: Or cut at the fewest clusters with I(T;Y) ≥ floor. With neither, the floor is "90%".
        data: "samples", "table", or "auto": samples if y is given.

    Beside the attributes of `InformationBottleneck` that describe an encoder, fitting sets ``children_``
    (as in scikit-learn: merge i makes node rows + i), ``distances_`` (what each merge loses) and
    ``relevances_`` (entry k − 1 is I(T;Y) at k clusters).
    """

    n_clusters: int | None = None
    _: KW_ONLY
    floor: float | str | None = None
    data: str = "auto"
    unit: str = "nats"

    def _solve(self, table: sparse.csr_array) -> None:
        if self.n_clusters is not None and self.floor is not None:
            raise InputError("Give n_clusters or floor, not both.")
        self._fitted_rows = dense(table)
        joint = self._fitted_rows / table.sum()
        total, scale = information(joint), nats_per(self.unit)
        floor = floor_in_nats("90%" if self.floor is None else self.floor, total, self.unit)
        clusters = None if self.n_clusters is None else check_count(self.n_clusters, "n_clusters")
        same = equal_laws(joint)
        self._tree = _with_equal_rows(merge_tree(pool(joint, same)), same)
        kept = np.concatenate([[0.0], np.cumsum(self._tree.costs[::-1])])
        self.children_, self.distances_ = self._tree.children(), self._tree.costs / scale
        self.relevances_ = kept / scale
        clusters = clusters or int(np.searchsorted(kept, floor - 1e-12)) + 1
        self._keep(table, self._tree.cut(min(clusters, same.max() + 1)))

    def cut(self, n_clusters: int) -> Array:
        """The cluster of each row of ``encoder_`` at another level of the tree."""
        check_is_fitted(self, "labels_")
        return self._tree.cut(check_count(n_clusters, "n_clusters"))


def _with_equal_rows(tree: MergeTree, same: Array) -> MergeTree:
    """The tree of all rows from that of the distinct laws: equal rows merge first, at no cost."""
    first = np.unique(same, return_index=True)[1]
    repeats = np.setdiff1d(np.arange(len(same)), first)
    pairs = np.vstack([np.column_stack([first[same[repeats]], repeats]), first[tree.pairs]])
    return MergeTree(pairs, np.concatenate([np.zeros(len(repeats)), tree.costs]))


@dataclass(eq=False, repr=False)
class SequentialIB(Bottleneck):
    """A hard partition with high I(T;Y), for large sparse tables such as documents × words.

    Args:
        n_clusters: How many clusters to form.
        n_init: Random starts. They race, and the winner is shaken and refined n_init // 3 times.
        max_iter: The most passes over the rows in one run.
        tol: A run ends when a pass moves at most this share of the rows.
        uniform_prior: Whether each row of a table weighs the same, whatever its total. Samples weigh
            by their counts.
        data: "samples", "table", or "auto": samples if y is given and X is not sparse.
        n_jobs: Threads for the starts. The result does not depend on it.

    Beside the attributes of `InformationBottleneck` that describe an encoder, fitting sets ``n_iter_``.
    """

    n_clusters: int = 8
    _: KW_ONLY
    n_init: int = 10
    max_iter: int = 100
    tol: float = 1e-3
    uniform_prior: bool = True
    data: str = "auto"
    unit: str = "nats"
    n_jobs: int | None = None
    random_state: Seed = 0

    def _holds_samples(self, X: Any, y: Any) -> bool:
        return y is not None and not sparse.issparse(X)

    def _weigh(self, table: sparse.csr_array) -> sparse.csr_array:
        if self._from_samples or not self.uniform_prior:
            return table
        totals = np.repeat(table.sum(axis=1), np.diff(table.indptr))
        return sparse.csr_array((table.data / (totals + TINY), table.indices, table.indptr), table.shape)

    def _solve(self, table: sparse.csr_array) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(
                f"n_jobs must be a number of threads, or -1 for one a core, not {self.n_jobs!r}."
            )
        joint = self._weigh(table)
        used = joint.sum(axis=1) > 0
        self._total = joint.sum()
        run = sequential_partition(
            joint[used] / self._total,
            min(check_count(self.n_clusters, "n_clusters"), int(used.sum())),
            check_count(self.n_init, "n_init"),
            check_count(self.max_iter, "max_iter"),
            check_range(self.tol, "tol", 0, 1),
            Streams.of(self.random_state)("sequential"),
            self.n_jobs,
        )
        self.n_iter_, self.converged_ = run.passes, run.converged
        labels = np.zeros(len(used), np.intp)
        labels[used] = renumber(run.labels)
        self._keep(joint, labels)
        labels[~used] = self.joint_.sum(axis=1).argmax()

    def _code_table(self, table: sparse.csr_array) -> Array:
        """Each row goes to the cluster that would lose least by taking it in."""
        clusters = np.vstack([self.joint_.T, self.joint_.sum(axis=1)]).copy(order="C")
        return joining_costs(rows_of(self._weigh(table) / self._total), clusters).argmin(axis=1)
