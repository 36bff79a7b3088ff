"""The smallest representation that provably keeps what matters, and the proof."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use: pandas and scikit-learn take over a second to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
