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
    """`bottleneck_curve` at one β, or `solve_floor`, as a scikit-learn transformer.

    Its measures describe the fitted rows. To certify it on new ones, put it in `CertifiedSearch`.

    Parameters
    ----------
    beta
        Minimise H(T) − γ H(T|X) − β I(T;Y).
    floor
        Or minimise H(T) − γ H(T|X) while keeping this much about Y: an amount in ``unit``, or a percentage of
        the table's I(X;Y).
    gamma
        γ, from 0 to 1. At 1 the cost is the rate I(X;T): the classical bottleneck. At 0 it is the entropy
        H(T), and encoders are partitions: the deterministic bottleneck.
    n_clusters
        The most clusters. Without ``beta`` or ``floor`` they keep as much as they can (β = 10⁶). With none of
        the three, the floor is "90%".
    data
        How `fit` reads ``X``: "samples", "table", or "auto" for samples if ``y`` is given.
    unit
        "nats" or "bits".
    restarts
        Fresh starts to try each time β falls by a factor of 1.6; by default more for smaller tables. Raise it
        when clusters are capped or γ < 1, and the last few percent matter.
    tol
        Stop when a step gains less than this share of the rate, or at γ = 0 moves at most 50 × ``tol`` of the
        rows. By default 2e-5, and tighter for tables under 1,400 cells.
    max_iter
        The most steps for one start at one β.
    random_state
        The seed: a whole number or a NumPy generator. None draws one from the operating system.

    Attributes
    ----------
    beta_
        The β that was used, or at which the curve crosses the floor.
    converged_
        Whether the iteration stopped before ``max_iter``.
    n_iter_
        Steps taken in all, over every β and start.

    Examples
    --------
    >>> import infobound as ib
    >>> X, y = [[1], [2], [3], [4]] * 5, ["odd", "even"] * 10
    >>> model = ib.InformationBottleneck(n_clusters=2, unit="bits").fit(X, y)
    >>> model.n_clusters_, round(model.relevance_, 3)
    (2, 1.0)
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
    """Nested clusters: merge the two that lose least about Y, again and again, and cut the tree.

    Its measures describe the fitted rows. It takes 10,000 distinct laws of Y, with their number squared times
    the labels at most 10¹⁰.

    Parameters
    ----------
    n_clusters
        Where to cut. Rows with equal p(y|x) always stay together, so there may be fewer.
    floor
        Or cut at the fewest clusters that keep this much about Y: an amount in ``unit``, or a percentage of
        the table's I(X;Y). With neither, the floor is "90%".
    data
        How `fit` reads ``X``: "samples", "table", or "auto" for samples if ``y`` is given.
    unit
        "nats" or "bits".

    Attributes
    ----------
    children_
        The two nodes that each merge joins. As in scikit-learn, merge i makes node rows + i.
    distances_
        The information that each merge loses.
    relevances_
        Entry k − 1 is I(T;Y) at k clusters.

    Examples
    --------
    >>> import infobound as ib
    >>> tree = ib.AgglomerativeIB(floor="90%").fit([[9, 1], [8, 2], [1, 9], [3, 7]])
    >>> tree.labels_.tolist(), tree.cut(3).tolist()
    ([0, 0, 1, 1], [0, 0, 1, 2])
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
        """Cut the fitted tree at another level.

        Parameters
        ----------
        n_clusters
            How many clusters to leave.

        Returns
        -------
        array
            The cluster of each row of ``encoder_``.
        """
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
    """Hard clusters that keep much about Y, for large sparse tables such as documents × words.

    It moves one row at a time to the cluster where it loses least. The search is local, and the measures
    describe the fitted rows. Clusters × columns may be 5 × 10⁷.

    Parameters
    ----------
    n_clusters
        How many clusters to form.
    n_init
        Random starts. They race, the worse half dropping out every three passes. The winner is then partly
        scattered and refitted ``n_init // 3`` times.
    max_iter
        The most passes over the rows in one run.
    tol
        A run ends when a pass moves at most this share of the rows.
    uniform_prior
        Whether each row of a table weighs the same, whatever its total. Samples weigh by their counts.
    data
        How `fit` reads ``X``: "samples", "table", or "auto" for samples if ``y`` is given and ``X`` is not
        sparse. So it can follow ``CountVectorizer`` in a supervised pipeline.
    unit
        "nats" or "bits".
    n_jobs
        Threads for the starts. The result does not depend on it.
    random_state
        The seed: a whole number or a NumPy generator. None draws one from the operating system.

    Attributes
    ----------
    converged_
        Whether the winning run ended before ``max_iter``.
    n_iter_
        Its passes over the rows.

    Examples
    --------
    >>> import infobound as ib
    >>> word_counts = [[5, 1, 0], [4, 2, 0], [0, 1, 6], [0, 0, 3]]
    >>> first, second, third, fourth = ib.SequentialIB(n_clusters=2).fit_predict(word_counts).tolist()
    >>> first == second != third == fourth
    True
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
