"""The graph and its ranks, against networkx."""

import itertools

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trawl.analysis.spider import graph_data, pagerank
from trawl.analysis.spider.graph import KeyIndex, StoredLinks, build
from trawl.core.entries import key_of

KEYS = st.integers(-(2**63), 2**63 - 1)


def graph_of(pages, redirects=None):
    def keys(names):
        return np.array([key_of(str(name)) for name in names], np.int64)

    moves = {key_of(str(old)): key_of(str(new)) for old, new in (redirects or {}).items()}
    counts = np.array([len(links) for links in pages.values()])
    return build(StoredLinks(keys(pages), counts, keys(itertools.chain(*pages.values())), moves))


def converged(graph, earlier=None, damping=0.85):
    return pagerank.iterate(graph, pagerank.starting(graph, earlier, damping))[0]


@given(st.sets(KEYS, max_size=30), st.lists(KEYS, max_size=10))
def test_keys_are_found_wherever_they_lie(known, others):
    keys = sorted(known)
    places = KeyIndex(np.array(keys, np.int64)).places(np.array(keys + others, np.int64))
    assert places.tolist() == [keys.index(key) if key in known else -1 for key in keys + others]


@given(
    st.dictionaries(st.integers(0, 12), st.lists(st.integers(0, 15), max_size=8), min_size=1),
    st.sampled_from([0, 0.5, 0.85, 0.95]),
)
def test_ranks_are_those_of_networkx(pages, damping):
    oracle = networkx.DiGraph(
        {page: [to for to in links if to in pages and to != page] for page, links in pages.items()}
    )
    ranks = converged(graph_of(pages), damping=damping)
    assert ranks.values.sum() == pytest.approx(1, abs=1e-12)
    for page, expected in networkx.pagerank(oracle, alpha=damping, tol=1e-14, max_iter=10_000).items():
        assert ranks.of(key_of(str(page))) == pytest.approx(expected, abs=1e-8)


def test_a_link_through_redirects_counts_once_for_its_target():
    redirects = {"old": "older", "older": "b", "back": "a", "round": "about", "about": "round"}
    graph = graph_of({"a": ["old", "b", "back", "round"], "b": [], "c": ["older"]}, redirects)
    a, b, c = (graph.place(key_of(name)) for name in "abc")
    assert set(zip(*graph.links.nonzero(), strict=True)) == {(a, b), (c, b)}
    assert (graph.inlinks[b], graph.outlinks[a]) == (2, 1)


def test_pages_that_are_new_since_the_stored_ranks_get_a_share():
    earlier = converged(graph_of({1: [2], 2: []}))
    grown = graph_of({1: [2], 2: [3], 3: [1, 2]})
    assert pagerank.starting(grown, earlier, 0.85).values.sum() == pytest.approx(1)
    assert converged(grown, earlier).values == pytest.approx(converged(grown).values, abs=1e-9)


def test_where_every_page_links_to_every_other_the_folders_are_drawn():
    paths = ["", *(f"{folder}/{page}" for folder in "abc" for page in ("", *"123456789"))]
    everything = list(itertools.permutations(range(len(paths)), 2))
    drawn = graph_data.outline([f"http://a.test/{path}" for path in paths], [0] + [1] * 30, everything)
    assert {(paths[source], paths[target]) for source, target in drawn} == {
        ("" if path.endswith("/") else path[:2], path) for path in paths[1:]
    }
