"""The facets of a posts run. Its records are stored nowhere, so they are counted here."""

from collections import Counter

from trawl.analysis.base import Query
from trawl.analysis.posts.selection import PostsSelection
from trawl.analysis.query.facets import Facets, commonest, term_named

_BY_FIELD = [
    ("Why it is no post", "listing_reason", "reason"),
    ("Outcome", "outcome", "outcome"),
    ("Status", "status", "status"),
]


def facets(_query: Query, selection: PostsSelection) -> Facets:
    records = [selection.records[key] for key in selection.keys()]  # noqa: SIM118
    kinds = Counter("listing" if record["listing"] else "post" for record in records)
    by_field = [
        commonest(title, Counter(record[field] for record in records), term_named(term))
        for title, field, term in _BY_FIELD
    ]
    return Facets([commonest("Kind", kinds, term_named("is")), *by_field])
