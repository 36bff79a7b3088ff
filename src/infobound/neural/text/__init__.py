"""Distillation of text encoders (IBKD) with a certificate."""

from infobound.data.errors import needs_extra

with needs_extra("text"):
    import sentence_transformers  # noqa: F401
