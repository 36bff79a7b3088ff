"""How every result prints, renders and saves."""
