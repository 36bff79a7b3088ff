"""The source papers' experiments."""
