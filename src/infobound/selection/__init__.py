"""Choosing the cheapest candidate that provably meets a floor."""
