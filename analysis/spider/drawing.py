"""Chooses the links to draw, so that a graph shows a site's shape rather than its menu."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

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
        """A strict order, so that following parents always ends at the top."""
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
