"""What an algorithm is: its three methods, its declared parameters and traits, and its family."""
