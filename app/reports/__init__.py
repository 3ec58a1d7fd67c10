"""Figures, and self-contained pages that hold them. Verdicts are certified; curves are drawn from floats."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
