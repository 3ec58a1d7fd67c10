"""Audits, adversaries, conformance checks and counterexample search."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so that an audit does not import JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
