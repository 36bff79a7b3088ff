"""Ready-made families of candidates."""
