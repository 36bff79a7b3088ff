"""Gradient-boosted trees, fitted and evaluated as plain arrays."""
