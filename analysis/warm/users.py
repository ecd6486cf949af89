"""Which pages use an asset: by naming it, or through style sheets and redirects."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from trawl.analysis.base import Pipeline, Query
from trawl.core.entries import PAGE, key_of
from trawl.core.store.connections import Document
from trawl.core.warm_entries import ASSET

MAX_NAMED = 1000  # pages, for one asset


@dataclass
class Users:
    count: int = 0
    pages: list[str] = field(default_factory=list)  # the first, by URL
    named_in: set[str] = field(default_factory=set)  # the style sheets and redirects that name it


def users_of(query: Query, assets: Collection[str]) -> dict[str, Users]:
    users = {url: Users() for url in assets}
    leads_to = _leading_to(query, users)
    for url, used in _naming(query, PAGE, set(leads_to)) if assets else ():
        for asset in set().union(*(leads_to[each] for each in used)):
            users[asset].count += 1
            if len(users[asset].pages) < MAX_NAMED:
                users[asset].pages.append(url)
    return users


def using(query: Query, assets: Collection[str]) -> Document:
    """A filter for the records of the pages that use any of these assets."""
    return {"role": PAGE, "uses": {"$in": list(_leading_to(query, {url: Users() for url in assets}))}}


def _leading_to(query: Query, users: dict[str, Users]) -> dict[int, set[str]]:
    """By the key of each asset on the way, those of `users` that it leads to. It fills in their `named_in`."""
    own = {key_of(url, ASSET): url for url in users}
    leads_to: dict[int, set[str]] = defaultdict(set, {key: {url} for key, url in own.items()})
    grown = set(own)
    while grown:
        wanted, grown = grown, set()
        for url, used in _naming(query, ASSET, wanted):
            for each in used & own.keys():
                users[own[each]].named_in.add(url)
            if more := set().union(*(leads_to[each] for each in used)) - leads_to[key := key_of(url, ASSET)]:
                leads_to[key] |= more
                grown.add(key)
    return leads_to


def _naming(query: Query, role: str, keys: set[int]) -> Iterator[tuple[str, set[int]]]:
    """Each URL of this role that names some of these assets, in any variant, and which."""
    wanted = {"uses": {"$in": list(keys)}}
    pipeline: Pipeline = [
        {"$match": {"role": role} | wanted},
        {"$project": {"url": True, "uses": True}},
        {"$unwind": "$uses"},
        {"$match": wanted},
        {"$group": {"_id": "$url", "used": {"$addToSet": "$uses"}}},
        {"$sort": {"_id": 1}},
    ]
    for row in query.run.collection(query.store).aggregate(pipeline, allowDiskUse=True):
        yield row["_id"], set(row["used"])
