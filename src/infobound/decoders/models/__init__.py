"""Count tables, linear models and trees that predict a label."""
