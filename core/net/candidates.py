"""Which of a host's addresses to try, and which failure speaks for them all."""

import socket

from core.net.failures import Failure, Stage
from core.net.guard import Guard
from core.outcomes import Outcome

FAMILIES = (socket.AF_INET, socket.AF_INET6)  # IPv6 is only asked for when IPv4 has led nowhere
MAX_ADDRESSES = 8  # of each family
MAX_SILENT_ADDRESSES = 2


class Candidates:
    __slots__ = ("_guard", "_host", "failures")

    def __init__(self, host: str, guard: Guard) -> None:
        self._host = host
        self._guard = guard
        self.failures: list[Failure] = []

    def admits(self, address: str) -> bool:
        if reason := self._guard.refuses_address(self._host, address):
            self.failures.append(Failure(Outcome.BLOCKED, Stage.GUARD, reason))
            return False
        return sum(failure.outcome is Outcome.TIMEOUT for failure in self.failures) < MAX_SILENT_ADDRESSES

    def verdict(self) -> Failure:
        """That of the attempt that got furthest."""
        if not self.failures:
            return Failure(Outcome.DNS_NOT_FOUND, Stage.NO_ADDRESS, f"{self._host} has no address")
        return max(self.failures, key=lambda failure: (failure.stage, failure.outcome is not Outcome.UNREACHABLE))
