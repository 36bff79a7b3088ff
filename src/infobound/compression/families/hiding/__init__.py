"""Codes that say little about a hidden column."""
