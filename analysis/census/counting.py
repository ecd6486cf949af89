"""What the summary and the indexes of a census count alike."""

from trawl.core.store.connections import Document

EXAMPLES = 3  # sites that a row names
BANDS = [100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000]  # the last rank of each
SITE = {"$ifNull": ["$target", "$domain"]}  # what names a result: a domain may have several targets


def site_of(record: Document) -> str:
    """As SITE, in Python."""
    return str(record.get("target") or record["domain"])
