"""Caches a function of remote text in bounded memory."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")
SHORT, MEDIUM, LONG = 256, 4096, 256 * 1024  # characters. No response's head is longer than the last


def memoized(function: Callable[[str], T], budget: int = 1_000_000) -> Callable[[str], T]:
    """`function` behind three caches, for short, medium and long texts. Each holds up to `budget` characters.

    `lru_cache` bounds only the number of keys. cachetools can weigh them, but a hit takes it eight times as long.
    """
    short, medium, long = (lru_cache(budget // length)(function) for length in (SHORT, MEDIUM, LONG))

    def cached(text: str) -> T:
        if len(text) <= SHORT:
            return short(text)
        return medium(text) if len(text) <= MEDIUM else long(text)

    return cached
