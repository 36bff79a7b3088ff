"""Scorecards: whole-number points for bins of a few columns, added up."""
