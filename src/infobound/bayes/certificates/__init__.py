"""Bounds from data alone, for any kind of posterior: on the risk, and on the divergence from the truth."""
