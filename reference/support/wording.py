"""Small pieces of the messages and summaries."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Text that may come from a file, with anything that would steer a terminal spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def count(number: int, thing: str, plural: str = "s") -> str:
    return f"{number:,} {thing}{'' if number == 1 else plural}"


def listed(items: Sequence[str], most: int = 12) -> str:
    if len(items) <= most:
        return ", ".join(items)
    return f"{', '.join(items[: most - 1])}, ... {len(items) - most} more ..., {items[-1]}"


def joined(items: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, (", ".join(items[:-1]), items[-1])))
