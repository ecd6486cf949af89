"""What each running batch reports of its own pace, and what that adds up to for a run."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from trawl.core.store.connections import Document


class Cause(StrEnum):
    """What limits a run's speed."""

    CPU = "cpu"
    RESOLVER = "resolver"
    ADDRESSES = "addresses"
    DATABASE = "database"
    RATE = "rate"
    CONCURRENCY = "concurrency"
    SLOW_SITES = "slow_sites"


class Limit(NamedTuple):
    cause: Cause
    text: str  # for the operator
    seconds: float = 0.0  # until its queue is worked off


class Outlook(NamedTuple):
    cause: str
    text: str
    under_way: int  # the batch's visits, if `tail` covers them
    tail: float  # seconds until the slowest of them has ended
    backlog: float  # seconds until the longest queue is worked off


def of_batches(batches: list[Document]) -> list[tuple[str, Outlook]]:
    """The outlooks that these batches have reported, each with the name of its worker."""
    return [(batch["worker"], Outlook(**batch["outlook"])) for batch in batches if batch.get("outlook")]


def limit(outlooks: list[tuple[str, Outlook]]) -> Outlook | None:
    """The outlook whose cause most workers report. Waiting for the last slow sites counts only if nothing else does."""
    by_worker = list(dict(outlooks).values())
    votes = Counter(each.cause for each in by_worker)
    return max(
        by_worker, key=lambda each: (each.cause != Cause.SLOW_SITES, votes[each.cause], each.backlog), default=None
    )


def seconds_left(outlooks: list[tuple[str, Outlook]], remaining: int, rate: float | None) -> int | None:
    """The time to begin what has not begun, and then to see the slowest visit out."""
    found = [outlook for _, outlook in outlooks]
    unbegun = max(0, remaining - sum(each.under_way for each in found))
    tail, backlog = max((each.tail for each in found), default=0), max((each.backlog for each in found), default=0)
    if unbegun and not rate:
        return None
    return round(max(unbegun / (rate or 1) + tail, backlog))
