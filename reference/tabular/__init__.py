"""What the rows and columns of a file or a data frame mean: their times, labels and plausibility."""
