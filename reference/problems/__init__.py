"""What an algorithm is run on: exact tables, loss functions, sleeping experts and blocks."""
