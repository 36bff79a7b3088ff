"""What can be certified about a candidate."""
