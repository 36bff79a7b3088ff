"""Tempered posteriors, their certificates, and the information bounds behind them."""

from importlib import import_module
from typing import Any

# Names load on first use: the estimators need scikit-learn, which is slow to import.
_MODULES = {
    "analysis": ["Analysis", "estimator_information"],
    "certificates": ["DivergenceCertificate", "RiskCertificate"],
    "custom": ["Model", "ModelPosterior", "model_posterior"],
    "estimators": ["TemperedClassifier", "TemperedRegressor"],
    "exact": [
        "ExactPosterior",
        "bernoulli_posterior",
        "categorical_posterior",
        "gaussian_mean_posterior",
        "poisson_posterior",
    ],
    "importance": ["FitCheck"],
    "inequalities": [
        "divergence_bound",
        "generalization_bound",
        "hellinger_bound",
        "kl_renyi_ratio",
        "pac_bayes_bound",
        "pac_bayes_kl",
        "posterior_rate",
        "renyi_bound",
        "renyi_pac_bayes_bound",
        "variational_rate",
    ],
    "location": ["GaussianLocation"],
    "posterior": ["TemperedPosterior", "tempered_posterior"],
    "quadrature": ["QuadratureModel"],
}
_HOMES = {name: f"{__name__}.{module}" for module, names in _MODULES.items() for name in names}
_HOMES |= dict.fromkeys(
    ["hellinger_distance", "kl_divergence", "renyi_divergence"], "infobound.measures.divergences"
)

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
