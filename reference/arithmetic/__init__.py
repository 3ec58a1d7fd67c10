"""Number systems, working precision and enclosures."""
