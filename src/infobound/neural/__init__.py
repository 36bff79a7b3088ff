"""Neural encoders with a certificate. The only package that imports PyTorch, and only on first use."""

from typing import Any

import lazy_loader

from infobound.data.errors import needs_extra

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with needs_extra("text" if name in ("distill", "Distillation") else "neural"):
        return _load(name)
