"""Tests by betting: the bettor, its stakes and its wealth. Arrays go in and numbers come out."""
