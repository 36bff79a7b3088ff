"""`variational_ib`: from data to a certified neural encoder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from infobound.data.checks import Array, as_frame, check_count, check_fraction, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, Part
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.decoders.targets import Labels, Target, label_frame
from infobound.dependence.inputs import evenly_spaced
from infobound.dependence.review import review_rows
from infobound.metrics.base import Candidate, Decoding
from infobound.metrics.requirement import Floor, Requirement
from infobound.neural.inputs import DatasetRows, Source, as_source
from infobound.neural.network import only_heads
from infobound.neural.result import VariationalEncoder
from infobound.neural.runtime import Device, seeded
from infobound.neural.sweep import train_sweep
from infobound.neural.training import Settings
from infobound.selection.certify import certify
from infobound.selection.ranking import Terms

_MOST_RANKING_ROWS = 20_000
_MOST_TEST_ROWS = 100_000


def variational_ib(
    X: Any,
    y: Any = None,
    *,
    floor: Floor = None,
    delta: float = 0.05,
    code: str = "gaussian",
    size: int | None = None,
    rate_weights: Sequence[float] | Array | None = None,
    gammas: Sequence[float] | Array | None = None,
    trunk: nn.Module | None = None,
    shared: bool = True,
    epochs: int | None = None,
    batch_size: int = 128,
    learning_rate: float = 3e-3,
    augment: Callable[[Tensor], Tensor] | None = None,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    test_share: float | None = None,
    target_type: str = "auto",
    levels: int | None = None,
    checkpoint: str | Path | None = None,
    device: Device = None,
    unit: str = "nats",
    rng: Seed = 0,
    progress: Progress = silent,
) -> VariationalEncoder:
    """Train a grid of noisy neural encoders, and find the one of least rate that provably keeps a floor.

    The chance that an encoder is returned whose code T, with its noise, has I(T;Y) below the floor is at most
    ``delta``, if the rows are independent draws from one source. They are split here: by default 55% train,
    15% rank and 30% test. The *rate*, what the code keeps about ``X``, only ranks the candidates and is not
    certified. This needs the ``neural`` extra.

    Each candidate minimises E −ln q(Y|T) + rate_weight · (H(T) − γ H(T|X)), the generalised information
    bottleneck with β = 1/rate_weight. For Gaussian codes the bracket is the mean KL divergence from a
    standard normal (Alemi et al., arXiv 1612.00410).

    Parameters
    ----------
    X
        A table or 2-D array, for two dense layers; images of shape (n, h, w), (n, c, h, w) or (n, h, w, c)
        with c ≤ 4, for a small convolutional network; or a map-style ``Dataset`` of x or of (x, y), which is
        read a batch at a time.
    y
        The label: classes, numbers or vectors. Left out, it is the ``Dataset``'s own.
    floor
        The information to keep: an amount in ``unit``, or a share such as "90%" of what the best candidate
        knows. None gives a menu of bounds that hold together, from which you ``choose``.
    delta
        The largest chance that the guarantee is false.
    code
        "gaussian", for a vector mean(x) + scale(x) · noise, or "categorical", for one symbol. Symbols have
        far lower rates; vectors keep a little more at best.
    size
        A Gaussian code's dimensions, or a categorical code's symbols. For K classes or levels it is by
        default K dimensions, held between 4 and 32, or 2K symbols and at least 8.
    rate_weights
        The weights to try: by default 100 from 0.0001 to 1, evenly spaced in the log, or 10 with ``gammas``.
        The grid may hold 2,000 candidates, and their heads 200 million numbers.
    gammas
        For categorical codes, values of γ as a second axis of the grid: 1 is the classical bottleneck, and 0
        the deterministic one.
    trunk
        Your own network from a batch of inputs to features, which must not have seen these rows. A copy is
        trained, and frozen parameters stay frozen. It gets the values unscaled, as float32, or whole numbers
        as int64 if it has an embedding layer. In eval mode a row's features must not depend on its batch.
    shared
        Make all candidates linear heads on one trunk. False gives each its own, which is far slower.
    epochs
        Passes over the training rows: by default 10 to 100, the more the fewer rows there are. The best epoch
        on the ranking rows is kept.
    batch_size
        The rows in a training step.
    learning_rate
        The trunk's peak rate; the heads learn three times as fast. Lower it for a pretrained trunk.
    augment
        A function that changes each training batch after scaling, such as a `Jitter`. It is never applied to
        other rows.
    groups
        A label for each row, where rows are not independent, such as several for one customer. The guarantee
        is then about a random row of a random group.
    weights
        A sampling weight for each row. The guarantee is then about the population that the weights describe.
        They shape the ranking and the test, and not the training.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    test_share
        The share of the rows that tests: by default 0.3, up to 100,000 rows.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers.
    levels
        How many levels a numeric or vector label is cut into, which can only lower the information; by
        default up to 32.
    checkpoint
        A file that is replaced after each epoch. The same call resumes from it. It is refused if the data,
        seed, settings or your trunk's starting weights differ, so seed PyTorch before you build a trunk.
    device
        Where to train: by default CUDA or MPS where present, or else the CPU. The GPU paths are untested.
    unit
        "nats" or "bits", for every amount of information, a floor included.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.
    progress
        Called as ``progress(stage, done, total)`` while the work goes on.

    Returns
    -------
    VariationalEncoder
        The certificate and the encoder. If nothing was certified, its ``chosen`` is None and printing it says
        why.

    Raises
    ------
    InputError
        If the input is bad or past a limit, or the loss stops being finite.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> import infobound as ib
    >>> X, y = make_blobs(1000, 4, centers=2, random_state=0)
    >>> encoder = ib.neural.variational_ib(X, y, floor=0.3, rate_weights=[0.01], epochs=10)
    >>> print(encoder)
    Certified: 'weight=0.01' keeps I(T;Y) ≥ 0.3 nats, wrong with probability at most 0.05, ...
    """
    terms = Terms([Requirement.of(floor, unit)], delta, unit)
    settings = Settings(code, size, rate_weights, gammas, shared, epochs, batch_size, learning_rate, augment)
    if trunk is not None and not isinstance(trunk, nn.Module):
        raise InputError(f"trunk must be a torch.nn.Module, not a {type(trunk).__name__}.")
    if checkpoint is not None and rng is None:
        raise InputError("A run with rng=None cannot be resumed: give a seed, or leave out checkpoint.")
    source, content, frame = _read(X, y, groups, weights)
    holdout = _split(Holdout.of(len(frame), rng, content, frame, groups=groups, weights=weights), test_share)
    sampling = review_rows(_columns(source), frame, holdout.groups, independent=independent, unit=unit)
    holdout = replace(holdout, sampling=sampling)
    train, rank, streams = holdout.train, holdout.rank, holdout.streams
    labels = Labels(frame, train, target_type)
    count = min(32, max(2, len(train) // 100)) if levels is None else check_count(levels, "levels", 2)
    quantiser = Target(labels.kind, labels.values, streams).quantiser(count)
    classes = np.zeros(len(frame), np.int64)  # a test row's entry is filled in when the test is opened
    classes[train], classes[rank.rows] = quantiser(labels.values), quantiser(labels.on(rank))
    sweep = train_sweep(
        source,
        classes,
        train,
        rank.rows,
        settings,
        streams,
        trunk=trunk,
        device=device,
        checkpoint=checkpoint,
        progress=progress,
    )

    @cache
    def decodings(part: Part) -> dict[str, Decoding]:
        classes[part.rows] = quantiser(labels.on(part))
        with seeded(part.noise("trunk"), sweep.networks[0].device):
            found = sweep.likelihoods(
                sweep.inputs.rows(source), classes, part.rows, part.noise("codes"), progress
            )
        return {name: Decoding(likelihoods, classes[part.rows]) for name, likelihoods in found.items()}

    candidates = {name: _Head(name, decodings) for name in sweep.rates}
    selection = certify(sweep.ranking(terms, holdout, labels, candidates), progress=progress)
    cut = None if labels.kind == "class" else int(classes[train].max()) + 1
    training = {**settings.to_dict(), "rows": len(train), "own_trunk": trunk is not None, "levels": cut}
    kept = only_heads(sweep.networks, selection.available)
    return VariationalEncoder(selection, sweep.inputs, kept, training)


@dataclass(frozen=True)
class _Head(Candidate):
    """One of the candidates, which are all run on a part at once."""

    name: str
    decodings: Callable[[Part], dict[str, Decoding]]

    def decoding(self, part: Part) -> Decoding:
        return self.decodings(part)[self.name]


def _split(holdout: Holdout, test_share: float | None) -> Holdout:
    units = holdout.units
    test = (
        min(0.3, _MOST_TEST_ROWS / units) if test_share is None else check_fraction(test_share, "test_share")
    )
    rank = min(0.22 * (1 - test), _MOST_RANKING_ROWS / units)
    return holdout.split(1 - test - rank).ranked_on_held(rank / (rank + test))


def _columns(source: Source) -> pd.DataFrame:
    """Some entries of each input, for the check for dependent rows. A data set is read in batches."""
    if isinstance(source, pd.DataFrame):
        return source
    kept = evenly_spaced(math.prod(source.shape[1:]))
    batches = np.array_split(np.arange(len(source)), 1 + len(source) // 256)
    with seeded(np.random.default_rng(0), torch.device("cpu")):
        return as_frame(
            np.concatenate([source[rows].reshape(len(rows), -1)[:, kept] for rows in batches]), "X"
        )


def _read(
    X: Any, y: Any, groups: Any, weights: Any
) -> tuple[Source, Array | pd.DataFrame | str, pd.DataFrame]:
    """The inputs, what stands for them in the data's hash, and the labels."""
    # A data set may draw random numbers as it reads, and must hash alike on every run.
    with seeded(np.random.default_rng(0), torch.device("cpu")):
        source = as_source(X)
        content, own_labels = source.scan() if isinstance(source, DatasetRows) else (source, [None])
    if y is None and own_labels[0] is None:
        raise InputError("y is needed, unless X is a Dataset of (input, label) pairs.")
    y = own_labels if y is None else y
    same_rows(X=X, y=y, groups=groups, weights=weights)
    return source, content, label_frame(y)
