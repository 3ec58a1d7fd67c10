"""What is true: the algorithms, regrets and claims, in arbitrary precision."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
