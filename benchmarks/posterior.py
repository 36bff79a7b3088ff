"""Tempered posteriors against NumPyro, and their time and memory as rows grow. CPU seconds; Linux."""

import re
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks.timing import cpu_seconds, data_folder
from infobound import tempered_posterior
from infobound.bayes.gaussian import Gaussian


def simulate(family: str, n: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([n, size])
    X = rng.standard_normal((n, size))
    eta = X @ np.full(size, 1.5 / size**0.5)
    if family == "logistic":
        return X, (rng.random(n) < expit(eta)).astype(float)
    return X, rng.poisson(np.exp(eta / 2)) if family == "poisson" else rng.normal(eta)


def against_numpyro(n: int = 10_000, size: int = 20, steps: int = 10_000) -> None:
    import jax
    import numpyro
    from numpyro import distributions, infer

    X, y = simulate("logistic", n, size)
    ours, p = cpu_seconds(lambda: tempered_posterior(X, y, intercept=False, standardize=False), 10)

    def model(X: Any, y: Any) -> None:
        theta = numpyro.sample("theta", distributions.Normal(0, 1).expand([size]).to_event())
        with numpyro.handlers.scale(scale=0.5):
            numpyro.sample("y", distributions.Bernoulli(logits=X @ theta), obs=y)

    data, key = (jax.numpy.asarray(X), jax.numpy.asarray(y)), jax.random.key(0)
    print(f"Logistic, n = {n:,}, k = {size}. infobound: {ours:.4f} s, ELBO {p.elbo:.3f}")
    for length in (steps // 10, steps):
        guide = infer.autoguide.AutoMultivariateNormal(model, init_loc_fn=infer.init_to_mean, init_scale=0.03)
        decaying = numpyro.optim.Adam(lambda step, length=length: 0.02 * 0.005 ** (step / length))
        svi = infer.SVI(model, guide, decaying, infer.Trace_ELBO())

        @jax.jit
        def run(state: Any, svi: Any = svi, length: int = length) -> Any:
            return jax.lax.scan(lambda state, _: svi.update(state, *data), state, length=length)[0]

        start = svi.init(key, *data)
        compiled = run.lower(start).compile()
        theirs, state = cpu_seconds(lambda call=compiled, start=start: jax.block_until_ready(call(start)))
        fitted = guide.get_posterior(svi.get_params(state))
        law = Gaussian.from_precision(
            np.asarray(fitted.mean, float), np.asarray(fitted.precision_matrix, float)
        )
        elbo = p.model.outcome.derivatives(p.sample.rows(p.design), law.mean, law)[0] / 2 - law.kl(p.prior)
        print(f"  SVI, {length:,} steps, compiled: {theirs:.3f} s ({theirs / ours:.0f}×), ELBO {elbo:.3f}")

    nuts = infer.MCMC(infer.NUTS(model), num_warmup=500, num_samples=4000, progress_bar=False)
    nuts.run(key, *data)
    draws = np.asarray(nuts.get_samples()["theta"], float)
    shift, widths = np.abs(draws.mean(axis=0) - p.mean) / p.sd, draws.std(axis=0) / p.sd
    print(f"  NUTS: means within {shift.max():.3f} sd; sd ratios {widths.min():.3f} to {widths.max():.3f}")


def _whole_job(X: np.ndarray, y: np.ndarray, family: str) -> list[float]:
    fitting, p = cpu_seconds(partial(tempered_posterior, X, y, family), 1)
    later = (partial(p.predict, X), p.risk_certificate, p.divergence_certificate)
    return [fitting, *(cpu_seconds(call, 1)[0] for call in later)]


def _measure(family: str, n: int, size: int) -> list[float]:
    """Seconds for each step, and the growth of this process, data included, as a multiple of the data."""
    _whole_job(*simulate(family, 100, 2), family)  # imports
    before = _peak_bytes()
    X, y = simulate(family, n, size)
    return [*_whole_job(X, y, family), (_peak_bytes() - before) / X.nbytes]


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def scaling(size: int = 100) -> None:
    print(f"k = {size}: family, n, seconds to fit, predict, certify risk and divergence; peak memory / data")
    for family, largest in (("logistic", 10**6), ("poisson", 10**5), ("linear", 10**5)):
        for n in (largest // 10, largest):
            with get_context("spawn").Pool(1) as fresh:
                figures = fresh.apply(_measure, (family, n, size))
            print(f"  {family:8} {n:9,}", *(f"{figure:7.2f}" for figure in figures))


def main() -> None:
    data_folder(__doc__)
    against_numpyro()
    scaling()


if __name__ == "__main__":
    main()
