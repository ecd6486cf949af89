"""What each family of URLs that may be endless has shown so far, and for how many pages it has shown nothing new."""

from array import array
from collections.abc import Sequence

from trawl.core.store.crawl.frontier import Frontier

REMEMBERED = 10_000  # of the latest things that a family has shown


def idle_pages(frontier: Frontier, site: str, family: str) -> int:
    found = frontier.sites.find_one({"_id": _key(site, family)}, ["idle"])
    return int(found["idle"]) if found else 0


def note(frontier: Frontier, site: str, family: str, pages: Sequence[set[int]]) -> None:
    """Add what these pages showed. Of two workers that do so at once, one goes uncounted, which delays the end."""
    key = {"_id": _key(site, family)}
    stored = frontier.sites.find_one(key) or {"idle": 0, "seen": b""}
    seen = dict.fromkeys(array("I", stored["seen"]))
    idle = count_idle(stored["idle"], seen, pages)
    values = {"idle": idle, "seen": array("I", list(seen)[-REMEMBERED:]).tobytes(), "placed": 0}
    frontier.journaled_later("sites").update_one(key, {"$set": values}, upsert=True)


def count_idle(idle: int, seen: dict[int, None], pages: Sequence[set[int]]) -> int:
    """The pages in a row that have shown nothing new, after these. What they show is added to `seen`."""
    for shown in pages:
        idle = idle + 1 if shown <= seen.keys() else 0
        for each in shown:  # to the end, so that what every page shows is never forgotten
            seen[each] = seen.pop(each, None)
    return idle


def _key(site: str, family: str) -> str:
    return f"family {site} {family}"
