"""Which URLs a spider run's sitemaps list. A record names its sitemap only if no link led to it first."""

from trawl.core.entries import key_of
from trawl.core.store.connections import Store
from trawl.core.store.crawl.packing import pack_keys, unpack_keys
from trawl.core.store.runs import Run


def save(store: Store, run: Run, sitemap: str, keys: list[int]) -> None:
    """Note a piece of a sitemap. Reading the file again stores nothing twice."""
    if keys:
        piece = {"sitemap": sitemap, "keys": pack_keys(keys)}
        run.collection(store, "listings").replace_one(
            {"_id": key_of(sitemap, variant=str(keys[0]))}, piece, upsert=True
        )


def load(store: Store, run: Run) -> dict[int, str]:
    """For the key of each listed page, a sitemap that lists it."""
    pieces = run.collection(store, "listings").find().sort("_id")
    return {key: piece["sitemap"] for piece in pieces for key in unpack_keys(piece["keys"])}
