"""Changes in what the listed host, and the other hosts of its domain on the way to its page, are aliases for."""

from collections.abc import Iterator

from trawl.analysis.census import listed
from trawl.analysis.changes import BETTER, NEUTRAL, WORSE, Change
from trawl.analysis.memo import memoized
from trawl.core.outcomes import Outcome
from trawl.core.store.connections import Document
from trawl.values.names import provider_of

_provider_of = memoized(provider_of)


def by_host(record: Document) -> dict[str, list[str] | None]:
    found = {origin.host: each.get("cname") for origin, each in listed.responses(record)}
    return {host: aliases for host, aliases in found.items() if not listed.is_elsewhere(host, record)}


def provider(host: str, aliases: list[str]) -> str | None:
    """The first other domain that a host is handed to. Where that sends it on is the provider's own affair."""
    providers = (_provider_of(alias.rstrip(".")) for alias in aliases)
    return next((each for each in providers if each != _provider_of(host)), None)


def changes(before: Document, after: Document) -> Iterator[Change]:
    old, new = by_host(before), by_host(after)
    was, now = listed.is_dangling(before), listed.is_dangling(after)
    if now and not was and not _may_have_dangled(before):
        yield from (change._replace(before=_chain(_own(before))) for change in faults(after))
    elif was and not now and not _may_have_dangled(after) and after["outcome"] != Outcome.DNS_ERROR:
        yield Change("cname", BETTER, _chain(_own(before)), _chain(_own(after)), detail="it no longer dangles")
    elif Outcome.DNS_ERROR not in (before["outcome"], after["outcome"]):
        for host, aliases in new.items():
            if (earlier := old.get(host)) is not None and aliases is not None:
                yield from _moved(host, earlier, aliases, after)


def faults(record: Document) -> Iterator[Change]:
    """What is wrong with a host that is seen for the first time."""
    if listed.is_dangling(record):
        yield Change("cname", WORSE, None, _chain(record["cname"]), detail="it dangles: that name has no address")


def is_unrecorded(before: Document, after: Document) -> bool:
    """Whether only one of the records has the aliases of some host."""
    old, new = by_host(before), by_host(after)
    return any((old[host] is None) != (new[host] is None) for host in old.keys() & new.keys())


def _moved(host: str, old: list[str], new: list[str], record: Document) -> Iterator[Change]:
    was, now = provider(host, old), provider(host, new)
    if was != now:
        name = None if host == record.get("domain") else host
        detail = f"from {was or 'its own domain'} to {now or 'its own domain'}"
        yield Change("cname", NEUTRAL, _chain(old), _chain(new), name, detail)


def _may_have_dangled(record: Document) -> bool:
    """Whether a record is too old to tell. Earlier releases kept no aliases of a name without an address."""
    return record["outcome"] == Outcome.DNS_NOT_FOUND and record.get("cname") is None


def _own(record: Document) -> list[str] | None:
    return listed.own_response(record).get("cname")


def _chain(aliases: list[str] | None) -> str | None:
    return " > ".join(aliases) if aliases else None
