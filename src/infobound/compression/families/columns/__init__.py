"""Subsets of the raw columns, and the search for them."""
