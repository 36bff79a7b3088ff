"""Tempered posteriors, their certificates, and the information bounds behind them."""

import lazy_loader

# The names in __init__.pyi load on first use: the estimators need scikit-learn, which is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
