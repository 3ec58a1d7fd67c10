"""The certified audit of one run: its regrets, its verdicts and its summary."""
