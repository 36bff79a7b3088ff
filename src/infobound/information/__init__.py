"""Bounds on the mutual information of columns, and the rows that a bound needs."""
