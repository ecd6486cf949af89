"""Remembers which domains have been seen, in eight bytes each."""

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.int64]
RECENT = 250_000  # adding to a sorted array costs its length, so new hashes gather in a short one first


class DuplicateFilter:
    """Finds repeats by 64-bit hash. Among ten million names, two share one about once in 370,000 lists."""

    def __init__(self) -> None:
        self._recent = self._older = np.empty(0, np.int64)

    def add(self, domains: list[str]) -> list[int]:
        """The places of the domains that are repeats, in order. The others are remembered."""
        hashes, firsts = np.unique(np.fromiter(map(hash, domains), np.int64, len(domains)), return_index=True)
        new = _absent(hashes, self._recent) & _absent(hashes, self._older)
        self._recent = _merged(self._recent, hashes[new])
        if len(self._recent) >= RECENT:
            self._older, self._recent = _merged(self._older, self._recent), self._recent[:0]
        repeated = np.ones(len(domains), bool)
        repeated[firsts[new]] = False
        places: list[int] = np.flatnonzero(repeated).tolist()
        return places


def _absent(wanted: Hashes, known: Hashes) -> NDArray[np.bool_]:
    if not len(known):
        return np.ones(len(wanted), bool)
    return np.asarray(known.take(known.searchsorted(wanted), mode="clip") != wanted)


def _merged(first: Hashes, second: Hashes) -> Hashes:
    both = np.concatenate([first, second])
    both.sort(kind="stable")  # it finds the two sorted stretches
    return both
