"""Bounds on mutual information."""
