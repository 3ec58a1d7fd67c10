"""Comparator sequences, and the programs that find the worst of each class."""
