"""The search for counterexamples. Floats propose a case, and an audit decides it."""

import lazy_loader

# Loaded on first use, so that replaying a conjecture in an audit does not import JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
