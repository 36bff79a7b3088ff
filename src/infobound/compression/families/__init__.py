"""The kinds of code that `compress` can make."""
