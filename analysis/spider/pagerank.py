"""PageRank by power iteration."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from trawl.analysis.base import Column
from trawl.analysis.slices import filter_of
from trawl.analysis.spider.graph import Graph, KeyIndex, described
from trawl.core.store.connections import Document, Store
from trawl.core.store.crawl import ranks as stored_ranks
from trawl.core.store.crawl.ranks import Ranks
from trawl.core.store.runs import Run

DAMPING = 0.85
TOLERANCE = 1e-10  # for a round's change, summed over all pages
MAX_ROUNDS = 10_000
COLUMNS = [Column("rank", "number"), Column("inlinks", "number"), Column("outlinks", "number"), Column("url", "url")]


def starting(graph: Graph, earlier: Ranks | None, damping: float) -> Ranks:
    """The earlier ranks, with an even share for each page that is new since."""
    values = np.full(len(graph), 1 / len(graph))
    if earlier is None:
        return Ranks(graph.keys, values, damping, 0, None)
    places = KeyIndex(earlier.keys).places(graph.keys)
    if np.array_equal(earlier.keys, graph.keys):
        values = earlier.values
    elif (known := places >= 0).any():
        carried = earlier.values[places[known]]
        values[known] = carried * (known.mean() / carried.sum())
    return Ranks(graph.keys, values, damping, earlier.rounds, earlier.change)


def iterate(graph: Graph, start: Ranks, rounds: int | None = None) -> tuple[Ranks, list[float]]:
    """That many more rounds, or as many as it takes to converge. Also returns each round's change."""
    inflow = graph.links.astype(np.float64).T
    shares = start.damping / np.maximum(graph.outlinks, 1)
    values, changes = start.values, []
    for _ in range(MAX_ROUNDS if rounds is None else rounds):
        following = inflow @ (values * shares)
        # What did not flow along a link, by damping or from a page without links, is spread evenly.
        following += (1 - following.sum()) / len(graph)
        changes.append(float(np.abs(following - values).sum()))
        values = following
        if rounds is None and changes[-1] < TOLERANCE:
            break
    change = changes[-1] if changes else start.change
    return replace(start, values=values, rounds=start.rounds + len(changes), change=change), changes


def current(store: Store, run: Run, graph: Graph) -> NDArray[np.float64]:
    """The stored ranks if they are of this very graph; otherwise converged ones, which are not stored."""
    earlier = stored_ranks.load(store, run)
    if earlier and np.array_equal(earlier.keys, graph.keys):
        return earlier.values
    if not len(graph):
        return np.zeros(0)
    return iterate(graph, starting(graph, earlier, earlier.damping if earlier else DAMPING))[0].values


def best_first(values: NDArray[np.float64] | NDArray[np.int64], top: int = 0) -> NDArray[np.int64]:
    """The places of the `top` greatest values; of all, for 0."""
    if not 0 < top < len(values):
        return np.argsort(-values, kind="stable")
    best = np.flatnonzero(values >= np.partition(values, -top)[-top])
    return best[np.argsort(-values[best], kind="stable")][:top]


def ranking(store: Store, run: Run, graph: Graph, values: NDArray[np.float64], top: int = 0) -> NDArray[np.int64]:
    """The places of the best pages. Those of a slice keep the ranks that they have in the whole site."""
    if not (matching := filter_of(run)):
        return best_first(values, top)
    keys = [each["_id"] for each in run.collection(store).find(matching, ["_id"])]
    places = np.flatnonzero(np.isin(graph.keys, np.array(keys, np.int64)))
    return places[best_first(values[places], top)]


def rows(store: Store, run: Run, graph: Graph, values: NDArray[np.float64], top: int = 0) -> Iterator[Document]:
    return described_rows(store, run, graph, values, ranking(store, run, graph, values, top))


def described_rows(
    store: Store, run: Run, graph: Graph, values: NDArray[np.float64], order: NDArray[np.int64]
) -> Iterator[Document]:
    for at, record in zip(order, described(store, run, graph.keys[order], ["url", "title", "depth"]), strict=False):
        yield {
            "url": record["url"],
            "rank": float(values[at]),
            "inlinks": int(graph.inlinks[at]),
            "outlinks": int(graph.outlinks[at]),
            "title": record["title"],
            "depth": record["depth"],
        }
