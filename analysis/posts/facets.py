"""The facets of a posts run. Its records are stored nowhere, so they are counted here."""

from collections import Counter

from analysis.base import Query
from analysis.query.facets import Facets, commonest, term_named
from analysis.query.selection import Selection


def facets(_query: Query, selection: Selection) -> Facets:
    rows = list(selection.rows(selection.keys()))
    counts = {name: Counter(row[name] for row in rows) for name in ("outcome", "status")}
    return Facets([commonest(name.capitalize(), each, term_named(name)) for name, each in counts.items()])
