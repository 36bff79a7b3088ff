"""Tempered posteriors against NumPyro, and their time and memory as rows grow. CPU seconds; Linux."""

import re
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases.posteriors import simulate
from benchmarks.timing import cpu_seconds, data_folder
from infobound import tempered_posterior
from infobound.bayes import TemperedPosterior
from infobound.bayes.gaussian import Gaussian


def numpyro_model(p: TemperedPosterior) -> tuple[Callable[..., None], list[Any]]:
    """The same prior and tempered likelihood, over the same standardised features; and its data."""
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as laws

    outcomes, size = p.sample.rows(p.design).outcomes, p.design.size

    def model(X: Any, y: Any, offset: Any, trials: Any, weights: Any) -> None:
        theta = numpyro.sample("theta", laws.Normal(p.prior.mean, p.prior.scales).to_event())
        eta = X @ theta[:size] + offset
        law = {
            "logistic": lambda: (
                laws.BinomialLogits(eta, trials) if trials.ndim else laws.BernoulliLogits(eta)
            ),
            "multinomial": lambda: laws.CategoricalLogits(
                jnp.pad(X @ theta.reshape(-1, size).T, ((0, 0), (1, 0)))
            ),
            "poisson": lambda: laws.Poisson(jnp.exp(eta)),
            "negative-binomial": lambda: laws.NegativeBinomial2(jnp.exp(eta), jnp.exp(-theta[-1])),
        }[p.model.family]()
        numpyro.factor("y", p.temperature * (weights * law.log_prob(y)).sum())

    data = (
        p.design.expand(p.sample.values).T,
        outcomes.y.astype(int),
        outcomes.offset,
        outcomes.trials,
        outcomes.weights,
    )
    return model, [jnp.asarray(part) for part in data]


def elbo(p: TemperedPosterior, law: Gaussian) -> float:
    family, rows = p.model.outcome, p.sample.rows(p.design)
    fitted = family.derivatives(rows, law.mean, law)[0] + rows.outcomes.total(family.constants(rows.outcomes))
    return p.temperature * fitted - law.kl(p.prior)


def against_svi(name: str, n: int = 10_000, size: int = 20, steps: int = 10_000) -> None:
    import jax
    import numpyro
    from numpyro import infer

    settings: dict[str, Any] = {"trials": 20} if name == "binomial" else {"family": name}
    X, y = simulate(name, n, size)
    ours, p = cpu_seconds(
        lambda: tempered_posterior(X, y, intercept=False, standardize=False, **settings), 10
    )
    model, data = numpyro_model(p)
    print(f"{name}, n = {n:,}, k = {size}. infobound: {ours:.4f} s, ELBO {elbo(p, p.fit.law):.3f}")
    for length in (steps // 10, steps):
        guide = infer.autoguide.AutoMultivariateNormal(model, init_loc_fn=infer.init_to_mean, init_scale=0.03)
        decaying = numpyro.optim.Adam(lambda step, length=length: 0.02 * 0.005 ** (step / length))
        svi = infer.SVI(model, guide, decaying, infer.Trace_ELBO())

        @jax.jit
        def run(state: Any, svi: Any = svi, length: int = length) -> Any:
            return jax.lax.scan(lambda state, _: svi.update(state, *data), state, length=length)[0]

        start = svi.init(jax.random.key(0), *data)
        compiled = run.lower(start).compile()
        theirs, state = cpu_seconds(lambda call=compiled, start=start: jax.block_until_ready(call(start)), 2)
        fitted = guide.get_posterior(svi.get_params(state))
        law = Gaussian.from_precision(
            np.asarray(fitted.mean, float), np.asarray(fitted.precision_matrix, float)
        )
        print(f"  SVI, {length:,} steps: {theirs:.3f} s ({theirs / ours:.0f}×), ELBO {elbo(p, law):.3f}")


def against_nuts() -> None:
    """On statsmodels' data, at temperature 1 with a weak prior."""
    import jax
    from numpyro import infer
    from statsmodels import datasets

    star, anes, fair, rand = (
        getattr(datasets, name).load_pandas() for name in ("star98", "anes96", "fair", "randhie")
    )
    X, y = rand.exog[:2000], rand.endog[:2000]
    fit = partial(tempered_posterior, temperature=1, prior_scale=100)
    cases = {
        "star98, trials": fit(star.exog, star.endog["NABOVE"], trials=star.endog.sum(axis=1)),
        "anes96, multinomial": fit(anes.exog, anes.endog, "multinomial"),
        "fair, weights": fit(fair.exog, fair.endog > 0, weights=fair.exog["educ"]),
        "randhie, negative binomial, offset": fit(
            X.drop(columns="lpi"), y, "negative-binomial", offset=X["lpi"] / 20
        ),
    }
    for name, p in cases.items():
        with jax.enable_x64():
            model, data = numpyro_model(p)
            kernel = infer.NUTS(model, dense_mass=True, init_strategy=infer.init_to_mean)
            nuts = infer.MCMC(kernel, num_warmup=1000, num_samples=4000, progress_bar=False)
            nuts.run(jax.random.key(0), *data)
            draws = np.asarray(nuts.get_samples()["theta"]) @ p.model.unscaling(p.design).T
        shift, widths = np.abs(draws.mean(axis=0) - p.mean) / p.sd, draws.std(axis=0) / p.sd
        print(
            f"NUTS, {name}: means within {shift.max():.3f} sd; sds {widths.min():.3f} to {widths.max():.3f}×"
        )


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
    for name in ("logistic", "binomial", "negative-binomial", "multinomial"):
        against_svi(name)
    against_nuts()
    scaling()


if __name__ == "__main__":
    main()
