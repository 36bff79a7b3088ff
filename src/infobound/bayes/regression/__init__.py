"""Tempered regressions: the design, the families of outcomes, the fit and its certificates."""
