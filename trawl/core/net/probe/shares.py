"""Divides --per-address among the fleet's workers, which all post a report a few times a second.

Each may open an equal part of the limit at any address, unasked. One that wants more names the address in its reports.
All who read that then claim what they use there, and the limit is divided by need. A claim counts only from the moment
when it is posted, less all that others have claimed by then, so two workers never take the same room.
"""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

TURN_SECONDS = 2.0  # after which what cannot be divided goes to other workers
# In a larger fleet, reports that named every address would cost too much. There each may open one connection unasked.
MAX_WORKERS_WITHOUT_PART = 8


class Need(NamedTuple):
    wanted: int  # connections, open or waiting
    held: int  # those that are open; in a report, those that may be


class ShareReport(NamedTuple):
    limit: int  # the worker's --per-address
    heard: float  # when it last read the others' reports, by the board's clock
    claims: Mapping[str, Need]  # by address


class Shares:
    """One worker's side. Call `report`, post it, and pass what the board then holds to `hear`."""

    def __init__(self, name: str, limit: int) -> None:
        self.name, self._limit = name, limit
        self.joined = False  # all the others have made room for it
        self._part = 0
        self._granted: dict[str, int] = {}  # at the addresses that any report names
        self._fair: dict[str, int] = {}  # at those that its own does
        self._named_at: dict[str, float] = {}
        self._others: Mapping[str, ShareReport] = {}
        self._heard = self._first_heard = 0.0

    def of(self, address: str) -> int:
        """How many connections this worker may have open there."""
        return self._granted.get(address, self._part)

    @property
    def workers(self) -> int:
        return len(self._others) + 1

    @property
    def in_flux(self) -> bool:
        """Whether anyone is waiting for reports."""
        newcomers = any(each.heard == 0 for each in self._others.values())
        return bool(self._granted) or newcomers or not self.joined

    def report(self, needs: Mapping[str, Need]) -> ShareReport:
        named = self._named_by_others()
        self._fair = {
            address: self._fair_share(address, need.wanted)
            for address, need in needs.items()
            if self._others and need.wanted and (need.wanted > self._part or address in named)
        }
        self._granted = dict.fromkeys(named, 0) | {each: min(self.of(each), fair) for each, fair in self._fair.items()}
        claims = {each: Need(needs[each].wanted, max(needs[each].held, fair)) for each, fair in self._fair.items()}
        return ShareReport(self._limit, self._heard, claims)

    def hear(self, now: float, others: Mapping[str, ShareReport]) -> None:
        self._others, self._heard, self._first_heard = others, now, self._first_heard or now
        self.joined = self.joined or all(each.heard >= self._first_heard for each in others.values())
        self._part = self._part_of(self._limit) if self.joined else 0
        self._named_at = {address: self._named_at.get(address, now) for address in self._fair}
        self._granted = dict.fromkeys(self._named_by_others(), 0)
        if self.joined:
            self._granted |= {address: min(fair, self._room(address)) for address, fair in self._fair.items()}

    def carry_on_alone(self) -> None:
        """The board cannot be reached, so keep to an equal part everywhere."""
        self.joined, self._part = True, max(1, self._part_of(self._limit))
        self._granted, self._named_at = {}, {}

    def _part_of(self, limit: int) -> int:
        part = limit // self.workers
        return max(1, part) if self.workers > MAX_WORKERS_WITHOUT_PART else part

    def _named_by_others(self) -> set[str]:
        return {address for report in self._others.values() for address in report.claims}

    def _limit_at(self, address: str) -> int:
        """Where runs with different limits meet, the lowest holds."""
        return min([self._limit, *(each.limit for each in self._others.values() if address in each.claims)])

    def _fair_share(self, address: str, wanted: int) -> int:
        """Those who want little get it, and the others divide the rest."""
        left = self._limit_at(address)
        wants = {name: each.claims[address].wanted for name, each in self._others.items() if address in each.claims}
        wants[self.name] = wanted
        names = sorted(wants)
        turn = int(self._heard / TURN_SECONDS) % len(names)
        order = sorted(names[turn:] + names[:turn], key=lambda name: min(wants[name], left))
        shares = {}
        for place, name in enumerate(order):
            shares[name] = min(wants[name], ceil(left / (len(order) - place)))
            left -= shares[name]
        return shares[self.name]

    def _room(self, address: str) -> int:
        room = self._limit_at(address)
        for other in self._others.values():
            if address in other.claims:
                room -= other.claims[address].held
            elif other.heard < self._named_at[address]:  # it may not know of the crowd yet
                room -= min(self._part_of(other.limit), self._part_of(self._limit))
        return max(0, room)
