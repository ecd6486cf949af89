"""A cache for functions of remote text, bounded by the size of its keys."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
ENTRY = 200  # what an entry weighs besides its key


class Memo(dict[str, T]):
    """`memo[text]` is `function(text)`. The cache starts afresh when it holds `budget` characters.

    `lru_cache` bounds only the number of keys, and one header can be 256 KiB long.
    """

    def __init__(self, function: Callable[[str], T], budget: int = 1_000_000) -> None:
        self._function, self._budget, self._held = function, budget, 0

    def __missing__(self, text: str) -> T:
        value = self._function(text)
        if self._held > self._budget:
            self.clear()
            self._held = 0
        self._held += len(text) + ENTRY
        self[text] = value
        return value
