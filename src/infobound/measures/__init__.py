"""Entropies, divergences and units."""
