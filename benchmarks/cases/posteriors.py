"""Tempered posteriors of each family, their certificates, exact and custom models, and the theory's calls."""

from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit, log_expit

import infobound as ib
from benchmarks.cases.base import Call
from infobound import bayes

FAMILIES = ("logistic", "multinomial", "linear", "poisson", "negative-binomial")
FORMULAS = {
    "divergence_bound": (1.0, 2.0, 100),
    "generalization_bound": (1.0, 100),
    "hellinger_bound": (0.01, 1.0, 100),
    "kl_renyi_ratio": (0.5,),
    "pac_bayes_bound": (0.1, 2.0, 100),
    "pac_bayes_kl": (0.1, 2.0, 100),
    "posterior_rate": (2.0, 1.0, 100),
    "renyi_bound": (0.01, 1.0, 100),
    "renyi_pac_bayes_bound": (0.01, 2.0, 100),
    "variational_rate": (2.0, 1.0, 100),
}


def simulate(family, n, size=20):
    """Rows of a right model. A binomial outcome has 20 trials, and a multinomial one four classes."""
    rng = np.random.default_rng([n, size])
    X = rng.standard_normal((n, size))
    eta = X @ np.full(size, 1.5 / size**0.5)
    draw = {
        "logistic": lambda: (rng.random(n) < expit(eta)).astype(float),
        "binomial": lambda: rng.binomial(20, expit(eta)),
        "multinomial": lambda: rng.gumbel([0 * eta, eta, X[:, 0], -X[:, 1]]).argmax(axis=0),
        "poisson": lambda: rng.poisson(np.exp(eta / 2)),
        "negative-binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta / 2) / 2)),
        "linear": lambda: rng.normal(eta),
    }
    return X, draw[family]()


def _fit(family):
    return Call(
        "tempered_posterior",
        family,
        10**4,
        lambda n: partial(ib.tempered_posterior, *simulate(family, n), family),
    )


def _method(name, family="logistic", **settings):
    def prepare(n):
        return getattr(ib.tempered_posterior(*simulate(family, n), family, **settings), name)

    return Call(f"bayes.TemperedPosterior.{name}", family, 10**4, prepare)


def predictions(n):
    X, y = simulate("logistic", n)
    posterior = ib.tempered_posterior(X, y)
    return lambda: (posterior.predict(X), posterior.predict_interval(X), posterior.predictor(X))


def draws(n):
    posterior = ib.tempered_posterior(*simulate("logistic", 1000))
    return lambda: (posterior.summary(), posterior.draws(n), posterior.to_arviz(n, log_likelihood=True))


def plot(n):
    posterior = ib.tempered_posterior(*simulate("logistic", 1000, n))
    return lambda: posterior.plot().savefig("posterior.png")


def classifier(n):
    X, y = simulate("logistic", n)

    def fit_and_use():
        fitted = ib.TemperedClassifier().fit(X, y)
        return fitted.predict(X), fitted.predict_proba(X)

    return fit_and_use


def regressor(n):
    X, y = simulate("linear", n)
    return lambda: ib.TemperedRegressor().fit(X, y).predict(X)


def _exact(name, draw, scale=None, **settings):
    def prepare(n):
        y = draw(np.random.default_rng(0), n)

        def fit_and_certify():
            posterior = getattr(bayes, name)(y, **settings)
            return (
                posterior.predict(),
                posterior.risk_certificate(scale=scale),
                posterior.divergence_certificate(),
            )

        return fit_and_certify

    also = " ".join(
        f"bayes.ExactPosterior.{each}" for each in ("predict", "risk_certificate", "divergence_certificate")
    )
    return Call(f"bayes.{name}", "both certificates", 10**5, prepare, also=also)


class LogisticLocation:
    names = ("centre",)

    def log_prior(self, theta):
        return stats.norm.logpdf(theta[0])

    def log_likelihood(self, theta, data):
        return log_expit(data - theta[0]) + log_expit(theta[0] - data)


def own_model(method, n):
    data = np.random.default_rng(0).logistic(1, size=n)
    return partial(bayes.model_posterior, LogisticLocation(), data, method=method)


def own_certificate(n):
    posterior = own_model("variational", n)()

    def use():
        posterior.check_fit(), posterior.predict(lambda theta: theta[0] > 1)
        posterior.risk_certificate(loss=lambda theta, data: np.abs(data - theta[0]) > 3)

    return use


def _analysis(name, make):
    def prepare(n):
        def analyse():
            model = make()
            return model.analyse(n), model.ratio(), model.dimension(), model.variational_dimension()

        return analyse

    also = " ".join(
        f"bayes.{name}.{each}" for each in ("analyse", "ratio", "dimension", "variational_dimension")
    )
    return Call(f"bayes.{name}", "an analysis", 100, prepare, also=also)


def divergences(n):
    p, q = np.random.default_rng(0).dirichlet(np.ones(n), 2)
    return lambda: (bayes.renyi_divergence(p, q), bayes.kl_divergence(p, q), bayes.hellinger_distance(p, q))


def estimator_information(n):
    rng = np.random.default_rng(0)
    return partial(bayes.estimator_information, rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(10), n))


def formulas(n):
    return lambda: [getattr(bayes, name)(*given) for name, given in FORMULAS.items() for _ in range(n)]


CASES = [
    *map(_fit, FAMILIES),
    Call(
        "tempered_posterior",
        "binomial",
        10**4,
        lambda n: partial(ib.tempered_posterior, *simulate("binomial", n), trials=20),
    ),
    *(_method("risk_certificate", family) for family in FAMILIES),
    *(_method("divergence_certificate", family) for family in FAMILIES if family != "negative-binomial"),
    _method("holdout_certificate", holdout=0.3),
    _method("check_fit"),
    Call(
        "bayes.TemperedPosterior.predict",
        "and intervals",
        10**4,
        predictions,
        also="bayes.TemperedPosterior.predict_interval bayes.TemperedPosterior.predictor",
    ),
    Call(
        "bayes.TemperedPosterior.to_arviz",
        "N draws",
        1000,
        draws,
        also="bayes.TemperedPosterior.summary bayes.TemperedPosterior.draws "
        "bayes.TemperedPosterior.log_likelihood",
    ),
    Call("bayes.TemperedPosterior.plot", "N columns", 10, plot),
    Call(
        "TemperedClassifier",
        "",
        10**4,
        classifier,
        also="TemperedClassifier.fit TemperedClassifier.predict TemperedClassifier.predict_proba",
    ),
    Call("TemperedRegressor", "", 10**4, regressor, also="TemperedRegressor.fit TemperedRegressor.predict"),
    _exact("bernoulli_posterior", lambda rng, n: rng.random(n) < 0.3),
    _exact("categorical_posterior", lambda rng, n: rng.integers(0, 10, n), categories=range(10)),
    _exact("poisson_posterior", lambda rng, n: rng.poisson(3, n), scale=5),
    _exact("gaussian_mean_posterior", lambda rng, n: rng.normal(1, 1, n), scale=5),
    *(
        Call("bayes.model_posterior", method, 1000, partial(own_model, method))
        for method in ("variational", "importance")
    ),
    Call(
        "bayes.ModelPosterior.risk_certificate",
        "",
        1000,
        own_certificate,
        also="bayes.ModelPosterior.check_fit bayes.ModelPosterior.predict",
    ),
    _analysis("GaussianLocation", lambda: bayes.GaussianLocation([1.0, 0.5])),
    _analysis("QuadratureModel", lambda: bayes.QuadratureModel(stats.poisson, 2, (0.5, 5))),
    Call(
        "bayes.renyi_divergence",
        "and two others, N values",
        10**5,
        divergences,
        also="bayes.kl_divergence bayes.hellinger_distance",
    ),
    Call("bayes.estimator_information", "N samples", 10**5, estimator_information),
    Call(
        "pac_bayes_kl",
        "and nine other formulas, N times each",
        100,
        formulas,
        also=" ".join(f"bayes.{name}" for name in FORMULAS),
    ),
]
