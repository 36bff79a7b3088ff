"""Neural encoders."""
