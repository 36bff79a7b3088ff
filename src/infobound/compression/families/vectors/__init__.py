"""Packed bytes of a vector, and the search for a codec."""
