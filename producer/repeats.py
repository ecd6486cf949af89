"""Remembers which domains have been seen, in eight bytes each."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

RECENT = 500_000


class Seen:
    """By 64-bit hash: among ten million names, two share one about once in 370,000 lists."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._older: NDArray[np.int64] | None = None  # sorted

    def admit(self, domains: list[str]) -> list[int]:
        """The places of the domains that are new."""
        hashes = list(map(hash, domains))
        recent = self._recent
        fresh = []
        for place in self._not_older(hashes):
            if hashes[place] not in recent:
                recent.add(hashes[place])
                fresh.append(place)
        if len(recent) >= RECENT:
            self._retire()
        return fresh

    def _not_older(self, hashes: list[int]) -> "range | list[int]":
        if self._older is None:
            return range(len(hashes))
        import numpy as np

        wanted = np.array(hashes, dtype=np.int64)
        order = wanted.argsort()  # sorted lookups stay in the processor's cache
        nearest = self._older.take(self._older.searchsorted(wanted[order]), mode="clip")
        places: list[int] = np.sort(order[nearest != wanted[order]]).tolist()
        return places

    def _retire(self) -> None:
        import numpy as np  # a short list never pays for this import

        newer = np.sort(np.fromiter(self._recent, np.int64, len(self._recent)))
        self._older = newer if self._older is None else np.concatenate([self._older, newer])
        self._older.sort(kind="stable")  # a merge of two sorted stretches
        self._recent.clear()
