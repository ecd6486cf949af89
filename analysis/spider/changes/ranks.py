"""Large moves in PageRank between two spider runs."""

import numpy as np

from trawl.analysis.base import plain
from trawl.analysis.changes import NEUTRAL, Change, Found, Subject
from trawl.analysis.spider import graph as graphs
from trawl.analysis.spider import pagerank
from trawl.analysis.spider.changes.crawls import Crawl
from trawl.core.store.crawl.ranks import Ranks

FACTOR = 2.0


def compare(old: Crawl, new: Crawl) -> Found:
    """A page that is at least average in one run, and whose rank doubled or halved, however the site has grown."""
    before, after = _ranks(old), _ranks(new)
    if before is None or after is None:
        return
    keys, at_old, at_new = np.intersect1d(before.keys, after.keys, assume_unique=True, return_indices=True)
    was, now = before.values[at_old], after.values[at_new]
    was_relative, now_relative = was * len(before.keys), now * len(after.keys)
    rose = (now >= FACTOR * was) & (now_relative >= FACTOR * was_relative)
    fell = (was >= FACTOR * now) & (was_relative >= FACTOR * now_relative)
    moved = np.flatnonzero((rose | fell) & (np.maximum(was_relative, now_relative) >= 1))
    for at, record in zip(moved, graphs.described(new.store, new.run, keys[moved], ["url"]), strict=True):
        key, ranks = int(keys[at]), (float(was[at]), float(now[at]))
        detail = f"PageRank {'rose' if rose[at] else 'fell'} {max(ranks) / min(ranks):.1f}-fold"
        change = Change("rank", NEUTRAL, plain(ranks[0], "number"), plain(ranks[1], "number"), detail=detail)
        yield Subject(record["url"], key, key, -max(ranks)), [change]


def _ranks(crawl: Crawl) -> Ranks | None:
    """Computed afresh, since stored ranks depend on the flags of `trawl rank`."""
    graph = graphs.load(crawl.store, crawl.run)
    return pagerank.iterate(graph, pagerank.starting(graph, None, pagerank.DAMPING))[0] if len(graph) else None
