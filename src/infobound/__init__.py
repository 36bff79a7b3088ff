"""The smallest representation that provably keeps what matters, and the proof."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use: pandas and scikit-learn take over a second to import.
_MODULES = {
    "bayes": ["TemperedClassifier", "TemperedRegressor", "pac_bayes_kl", "tempered_posterior"],
    "bounds.information": ["mutual_information"],
    "bounds.planning": ["rows_needed"],
    "bounds.screening": ["information_by_column"],
    "compression.compress": ["compress"],
    "compression.estimator": ["Compressor"],
    "data.errors": ["InputError", "MissingExtraError", "NotCertifiedError"],
    "loading": ["load"],
    "measures.plugin": ["plugin_entropy", "plugin_mutual_information"],
    "selection.candidates": ["CategoricalChannel", "Decoded", "GaussianChannel"],
    "selection.search": ["CertifiedSearch"],
    "selection.select": ["select"],
    "solvers.curve": ["bottleneck_curve"],
    "solvers.estimators": ["AgglomerativeIB", "InformationBottleneck", "SequentialIB"],
    "solvers.floor": ["solve_floor"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_PACKAGES = ("bayes", "measures", "neural", "solvers")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
