"""Information-bottleneck solvers."""
