"""Checked inputs, column schemas, splits, random streams and errors."""
