"""Running an algorithm through a file, day after day, and tuning it in hindsight."""
