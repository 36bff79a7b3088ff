"""Models of p(y|t), and how one is chosen for a code from the rows before the test."""
