"""Which algorithms a test of every algorithm meets. Each costs a compilation, and the adaptive ones are many."""

import textbook_adaptive
from hypothesis import settings

from regretlab.reference.algorithms import families

IS_QUICK = settings.default.derandomize
ADAPTIVE = list(textbook_adaptive.ORACLES)


def limits_losses(name):
    return families()[name].needs_unit_losses or families()[name].needs_unit_range


def sampled(*adaptive, any_losses=False):
    """The quick profile has only these of the adaptive algorithms, and the thorough one has all."""
    return [
        name
        for name in families()
        if (name in adaptive or name not in ADAPTIVE or not IS_QUICK)
        and not (any_losses and limits_losses(name))
    ]
