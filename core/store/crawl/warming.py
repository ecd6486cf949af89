"""What a warm run stores beside its frontier."""

from collections.abc import Sequence

from core.entries import key_of
from core.pieces import in_pieces
from core.store.connections import Document, Store, insert_new
from core.store.runs import Run


def keep_order(store: Store, run: Run, urls: Sequence[str]) -> None:
    """The order in which to warm these URLs, should a sitemap list them."""
    places = ({"_id": key_of(url), "place": place} for place, url in enumerate(urls))
    for piece in in_pieces(places, 5000):
        insert_new(run.collection(store, "order"), piece)


def places(store: Store, run: Run, urls: Sequence[str]) -> dict[str, int]:
    by_key = {key_of(url): url for url in urls}
    found = run.collection(store, "order").find({"_id": {"$in": list(by_key)}})
    return {by_key[each["_id"]]: each["place"] for each in found}


def keep_check(store: Store, run: Run, key: int, answer: Document) -> None:
    """The second answer joins the record of the first, so that a URL is counted and exported once."""
    run.collection(store).update_one({"_id": key}, {"$set": {"verify": answer}})


def keep_brake(store: Store, run: Run, site: str, state: Document) -> None:
    store.unjournaled(run.collection_name("brakes")).replace_one({"_id": site}, state, upsert=True)


def brake(store: Store, run: Run, site: str) -> Document:
    return run.collection(store, "brakes").find_one({"_id": site}, {"_id": False}) or {}
