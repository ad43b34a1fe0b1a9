"""Counts words."""

import re
from collections import Counter


def commonest(text: str, top: int) -> list[tuple[str, int]]:
    """The most frequent words, whatever their case. Ties go in alphabetical order."""
    counts = Counter(re.findall(r"\w+(?:'\w+)*", text.casefold()))
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:top]


def chart(counts: list[tuple[str, int]]) -> str:
    width = max((len(word) for word, _ in counts), default=0)
    return "".join(f"{word:{width}} {'*' * min(count, 60)} {count}\n" for word, count in counts)
