"""Models of p(y|t)."""
