"""Tempered posteriors and their certificates."""
