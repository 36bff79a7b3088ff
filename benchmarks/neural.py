"""A grid of 100 encoders on one trunk, against training them one by one; and the speed of transform."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.public_data import MNIST
from benchmarks.timing import cpu_seconds, data_folder
from infobound.data.streams import Streams
from infobound.experiments.datasets import Digits, load_mnist
from infobound.experiments.mnist import decoder_truth, settings_of, train_on
from infobound.experiments.trials import Truth
from infobound.neural import variational_ib
from infobound.neural.sweep import Population
from infobound.neural.training import Settings

CHECKED_WEIGHTS = (0.001, 0.03, 0.3)


def _trained(digits: Digits, settings: Settings) -> tuple[float, Truth]:
    seconds, sweep = cpu_seconds(partial(train_on, digits, settings, Streams(0, ""), device="cpu"), repeats=1)
    population = Population.of(sweep, digits.test_images, digits.test_labels.astype(np.int64))
    return seconds, decoder_truth(population, np.random.default_rng(0))


def compare(digits: Digits, settings: Settings) -> None:
    """Three candidates are trained alone, for as many epochs. Their mean time stands for all 100."""
    together, shared = _trained(digits, settings)
    rates, informations = np.array(sorted((shared.cost[n], shared.information[n]) for n in shared.cost)).T
    print(f"\n{digits.name}: weight, rate alone, information alone, shared trunk at that rate, difference")
    times = []
    for weight in CHECKED_WEIGHTS:
        seconds, truth = _trained(digits, replace(settings, rate_weights=weight))
        ((alone, rate),) = truth.outcomes(list(truth.cost))
        matched = np.interp(rate, rates, informations)
        print(f"{weight:7g} {rate:7.2f} {alone:7.3f} {matched:7.3f} {matched - alone:+7.3f}", flush=True)
        times.append(seconds)
    ratio = len(shared.cost) * np.mean(times) / together
    print(f"shared {together:.1f} CPU s, one alone {np.mean(times):.1f} CPU s: {ratio:.0f} times faster")


def main() -> None:
    folder = data_folder(__doc__)
    X, y = load_digits(return_X_y=True)
    seconds, encoder = cpu_seconds(partial(variational_ib, X, y, floor=1.8, device="cpu"), repeats=2)
    print(f"variational_ib on {len(X):,} digits, 100 candidates: {seconds:.1f} CPU s")
    for rows in (1, 100_000):
        seconds = cpu_seconds(partial(encoder.transform, np.resize(X, (rows, X.shape[1]))))[0]
        print(f"transform of {rows:,} rows: {1000 * seconds:.2f} CPU ms")
    training, test = np.split(np.random.default_rng(0).permutation(len(X)), [1200])
    compare(Digits("Bundled digits", X[training], y[training], X[test], y[test]), Settings())
    if MNIST.found(folder, "the convolutional trunk"):
        compare(load_mnist(folder / "mnist"), settings_of(deterministic=False, epochs=4))


if __name__ == "__main__":
    main()
