"""Neural encoders with a certificate. The only package that imports PyTorch, and only on first use."""

from importlib import import_module
from typing import Any

from infobound.data.errors import needs_extra

# Each name's module, and the extra that it needs.
_HOMES = {
    "Jitter": ("augment", "neural"),
    "distill": ("text.distill", "text"),
    "variational_ib": ("variational", "neural"),
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, extra = _HOMES[name]
    with needs_extra(extra):
        return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return __all__
