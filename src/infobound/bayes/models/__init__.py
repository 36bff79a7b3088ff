"""What every posterior offers, and the posteriors of conjugate models and of a user's own."""
