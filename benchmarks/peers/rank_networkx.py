"""networkx on a stored spider run without redirects. It reads the same packed links as Trawl, to the same tolerance."""

import heapq
import json
import sys
from array import array

import networkx

from trawl.analysis.spider.pagerank import TOLERANCE
from trawl.core.settings import Settings
from trawl.core.store import runs
from trawl.core.store.connections import Store

store = Store(Settings.from_environment())
results = runs.named(store, sys.argv[1]).collection(store)
pages = {page["_id"]: page["targets"] for page in results.find({"targets": {"$exists": True}}, ["targets"])}
graph = networkx.DiGraph()
graph.add_nodes_from(pages)
graph.add_edges_from(
    (key, to) for key, packed in pages.items() for to in array("q", packed) if to in pages and to != key
)
ranks = networkx.pagerank(graph, tol=TOLERANCE / len(graph), max_iter=1000, weight=None)
best = heapq.nlargest(200, ranks, key=ranks.get)
print(json.dumps([{"url": results.find_one(key)["url"], "rank": ranks[key]} for key in best]))
