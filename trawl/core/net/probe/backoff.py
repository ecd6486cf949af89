"""Slows down at an address that turns requests away, and decides how often to make them again.

A 429 says that we are too fast. A 503 or a reset may mean that, or be the site's own state. Asking again tells them
apart: a host that then answers was turned away by our load, and if none does for a while, slowing down is in vain.
"""

from dataclasses import dataclass

BURST = 3  # this many refusals, close together, slow an address
MIN_GAP, MAX_GAP = 0.05, 1.0  # seconds between connections
MEMORY_SECONDS = 30.0  # after the last refusal
DOUBLE_EVERY = 5.0  # seconds, for connections at once that have been cut
IN_VAIN_AFTER = 4.0  # seconds of a burst in which no refused host has come to answer
# How often a request is made again. The second time in vain is for a load that the first has just brought to light.
REPEATS_ALONE, REPEATS_IN_BURST, REPEATS_IN_VAIN = 1, 5, 2


@dataclass(slots=True)
class Backoff:
    last: float = 0.0  # refusal
    gap: float = 0.0
    next_turn: float = 0.0
    _widened_at: float = 0.0
    _rate_limits: int = 0
    _cut_to: int | None = None
    _cut_at: float = 0.0
    _refusals_since_cut: int = 0
    _hosts_refused: int = 0
    _refused_since: float | None = None  # with no recovery

    def cap(self, limit: int, now: float) -> int:
        """How many connections may be open at once."""
        if self._cut_to is None:
            return limit
        return min(limit, self._cut_to << int((now - self._cut_at) / DOUBLE_EVERY))

    def rate_limited(self, now: float) -> None:
        self._rate_limits += 1
        if self._rate_limits >= BURST:
            self._widen(now)

    def refused(self, now: float, *, began: float, at_once: int, first: bool) -> int:
        """Take a 503 or a reset, perhaps a request's `first`, and return how often that may be made again in all.

        A burst halves the connections at once, and spaces them out when only one is left.
        """
        if first:
            self._hosts_refused += 1
        if began > self._cut_at:
            self._refusals_since_cut += 1
        if self._hosts_refused < BURST:
            return REPEATS_ALONE
        self._refused_since = self._refused_since or now
        if now - self._refused_since > IN_VAIN_AFTER:
            self._cut_to = None
            if self._rate_limits < BURST:
                self.gap = 0.0
            return REPEATS_IN_VAIN
        if self._refusals_since_cut >= BURST:
            self._cut_to, self._cut_at, self._refusals_since_cut = max(1, at_once // 2), now, 0
            if at_once == 1:
                self._widen(now)
        return REPEATS_IN_BURST

    def recovered(self) -> None:
        """Note that a request which was refused has been answered."""
        self._refused_since = None

    def _widen(self, now: float) -> None:
        if now - self._widened_at > 1:
            self.gap, self._widened_at = min(MAX_GAP, max(MIN_GAP, 2 * self.gap)), now
