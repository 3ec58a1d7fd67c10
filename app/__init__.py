"""Checkable regret bounds for Fixed Share, Hedge and their relatives."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, which keeps the command line quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
