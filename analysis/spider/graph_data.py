"""What graph.js is given: the pages to draw, and the others that its search can bring in."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from trawl.analysis.base import Query
from trawl.analysis.spider import graph as graphs
from trawl.analysis.spider import pagerank
from trawl.core.entries import key_of
from trawl.core.store.connections import Document

if TYPE_CHECKING:
    from scipy.sparse import csr_array


DRAWN_PAGES = 150
SEARCHED_PAGES = 20_000
MAX_NEIGHBOURS = 12  # in each direction, of a page that the search brings in
COLOURS = 8


def lead(pages: int) -> str:
    drawn = f"The {min(pages, DRAWN_PAGES):,} best pages, sized by PageRank. Click one to see its neighbours."
    if pages <= DRAWN_PAGES:
        return drawn
    return (
        f"{drawn} The search finds {'the others' if pages <= SEARCHED_PAGES else f'the first {SEARCHED_PAGES:,}'} too."
    )


def of_query(query: Query, chosen: str = "") -> Document:
    """The data for graph.js.

    Pages are best first. The page at the URL `chosen` is among them, with its neighbours, however low it ranks.
    """
    store, run, graph = query.store, query.run, graphs.of_query(query)
    values = pagerank.current(store, run, graph)
    ranking = pagerank.ranking(store, run, graph, values)
    kept = np.arange(len(ranking)) < SEARCHED_PAGES
    if (place := graph.place(key_of(chosen))) is not None:
        around = graph.links[[place]].indices[:MAX_NEIGHBOURS], graph.links[:, [place]].nonzero()[0][:MAX_NEIGHBOURS]
        kept |= np.isin(ranking, np.concatenate([[place], *around]))
    order = ranking[kept]
    pages = list(pagerank.described_rows(store, run, graph, values, order))
    among = graph.links[order][:, order]
    sources, targets = among[:DRAWN_PAGES, :DRAWN_PAGES].nonzero()
    links = list(zip(sources.tolist(), targets.tolist(), strict=True))
    top = pages[:DRAWN_PAGES]
    drawn = outline([each["url"] for each in top], [each["depth"] for each in top], links)
    groups, folders = _folders([each["url"] for each in pages])
    for each, folder, number in zip(pages, folders, np.flatnonzero(kept).tolist(), strict=True):
        each |= {"rank": float(f"{each['rank']:.4g}"), "number": number + 1}
        each["group"] = groups.index(folder) if folder in groups else None
    outward, inward = (_neighbours(each)[DRAWN_PAGES:] for each in (among, among.T.tocsr()))
    for each, to, origins in zip(pages[DRAWN_PAGES:], outward, inward, strict=True):
        each |= {"to": to.tolist(), "from": origins.tolist()}
    return {
        "pages": pages,
        "links": [[*link, int(link in drawn)] for link in links],
        "groups": groups,
        "chosen": chosen,
    }


def _neighbours(links: "csr_array") -> list[NDArray[np.int32]]:
    """Of each row, the lowest-ranked, which are its own and not the menu's."""
    links.sort_indices()
    return [links.indices[max(start, end - MAX_NEIGHBOURS) : end] for start, end in pairwise(links.indptr)]


def _folders(urls: list[str]) -> tuple[list[str], list[str]]:
    """The folders that get a colour, and each URL's folder."""
    places = [url.partition("://")[2].partition("?")[0] for url in urls]
    shared = shared_folders(places)
    folders = [f"{parts[0]}/" if len(parts := place.split("/")[shared:]) > 1 else "" for place in places]
    commonest = Counter(filter(None, folders[:DRAWN_PAGES])).most_common(COLOURS)
    return [name for name, size in commonest if size > 1], folders


Link = tuple[int, int]

MENU_SHARE = 0.4  # a page that this share of the others link to is in a menu
MIN_FOR_MENU = 8
OWN_LINKS = 2  # drawn for each page, beside the one that ties it to the rest


def shared_folders(urls: Sequence[str]) -> int:
    """How many leading parts, each ending in a slash, all these URLs have in common."""
    levels = zip(*(url.partition("?")[0].split("/")[:-1] for url in urls), strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))


def outline(urls: Sequence[str], depths: Sequence[int | None], links: Sequence[Link]) -> set[Link]:
    """For each page: the link that best explains where it sits, and its most telling own links. Best pages first."""
    sources, targets = defaultdict(list), defaultdict(list)
    for source, target in links:
        sources[target].append(source)
        targets[source].append(target)
    if len(links) <= (1 + OWN_LINKS) * len(urls):
        return set(links)
    in_menu = {page for page, linking in sources.items() if len(linking) >= max(MIN_FOR_MENU, MENU_SHARE * len(urls))}

    def nearness(one: int, other: int) -> int:
        return shared_folders([urls[one], urls[other]])

    def height(page: int) -> tuple[float, int, int, int]:
        """Where a page sits, in a strict order, so that following parents always ends at the top."""
        depth, path = depths[page], urls[page].removesuffix("index.html")
        return float("inf") if depth is None else depth, path.rstrip("/").count("/"), not path.endswith("/"), page

    drawn: set[Link] = set()
    for page in range(len(urls)):
        if above := [source for source in sources[page] if height(source) < height(page)]:
            drawn.add((min((-nearness(page, source), height(source), source) for source in above)[2], page))
        elif sources[page] and depths[page] != 0:
            drawn.add((min(sources[page]), page))
        own = sorted((-nearness(page, to), len(sources[to]), to) for to in targets[page] if to not in in_menu)
        drawn.update((page, to) for *_, to in own[:OWN_LINKS])
    touched = {page for link in drawn for page in link}
    return drawn | {(page, min(linked)) for page, linked in targets.items() if linked and page not in touched}
