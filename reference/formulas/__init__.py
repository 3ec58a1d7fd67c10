"""Parsing, simplifying and evaluating the formulas that users and theorems write."""
