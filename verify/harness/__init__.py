"""regretlab against itself: fast against the reference, and both against the claims."""

from regretlab.verify.harness.self_check import self_check

__all__ = ["self_check"]
