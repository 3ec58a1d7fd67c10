"""Plumbing that knows nothing of regret."""
