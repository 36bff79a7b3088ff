"""The information bounds, and what they say when the truth is known."""
