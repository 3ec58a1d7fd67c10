"""Taking an algorithm through the rounds, in any number system."""
