"""Keeps account of a list's lines that were not read as they stand, so that none is lost unsaid."""

import re

from trawl.core.text import printable

EXAMPLES = 5
_MEANT_AS_URL = re.compile(r"://|\b(?:https?:|www\.)|^\S+\.\w\w+(?:/\S*)?$", re.IGNORECASE)


class LeftOut:
    """Counts lines, and names the first few: "line 2 (ftp://a.example/), line 7"."""

    def __init__(self) -> None:
        self.count = 0
        self._examples: list[str] = []

    def add(self, number: int, text: str = "") -> None:
        self.count += 1
        if self.count <= EXAMPLES:
            self._examples.append(f"line {example(number, text)}")

    def __str__(self) -> str:
        return ", ".join(self._examples)


def example(number: int, text: str) -> str:
    """A line's number, and its start without any password."""
    shown = re.sub(r"(?:(?<=//)|^(?=[^\s/]*:))[^/]*@", "", text.strip())[:40]
    return f"{number} ({printable(shown)})" if shown else str(number)


def is_meant_as_url(line: str) -> bool:
    """Whether a line above the first entry is a mistyped one, and not a title."""
    return _MEANT_AS_URL.search(line.strip()[:2000]) is not None
