"""Keeps a crawl out of URL spaces without end, such as calendars, session ids and paths that grow."""

from collections import defaultdict
from collections.abc import Iterable

from trawl.core.entries import ACTS, Entry
from trawl.core.net import endless
from trawl.core.net.endless import Growth
from trawl.core.net.fetch.fetcher import Response
from trawl.core.net.scope import matcher
from trawl.core.parse.html import Markup
from trawl.core.store.crawl import families
from trawl.core.store.crawl.frontier import Frontier
from trawl.values import urls
from trawl.workers.crawler.crawl import Crawl
from trawl.workers.crawler.job import Visit


class TrapPolicy:
    def __init__(self, crawl: Crawl) -> None:
        self._frontier, self._allowed = crawl.frontier, matcher(crawl.options.allow_endless)

    def refuses(self, entry: Entry, idle: dict[str, int]) -> bool:
        """Whether an entry leads further into a trap. `idle` caches the counts of this site's families."""
        if not entry.linked:
            return False
        is_spent = False
        if family := _family(entry):
            if family not in idle:
                idle[family] = families.idle_pages(self._frontier, entry.site, family)
            is_spent = idle[family] >= endless.PATIENCE[endless.growth_of(family)]
        return (is_spent or urls.is_trap(entry.url)) and not self._allowed(entry.url)


def note(frontier: Frontier, visited: Iterable[tuple[Entry, Visit]]) -> None:
    """Store what the pages of each family showed."""
    pages: dict[tuple[str, str], list[set[int]]] = defaultdict(list)
    for entry, visit in visited:
        if visit.shown is not None:
            pages[entry.site, entry.doubt].append(visit.shown)
    for (site, family), shown in pages.items():
        families.note(frontier, site, family, shown)


def mark(page: Entry, url: str, link: Entry) -> None:
    """Put a link in its family, if it has one. `url` is where its page was found."""
    family = endless.family_of(url, link.url)
    if family and family.growth is Growth.NUMBER:
        link.steps = page.steps + 1
        if link.steps < endless.MIN_STEPS:
            return
    link.doubt = family.name if family else ""


def shown_by(entry: Entry, page: Response) -> set[int] | None:
    """What a page of a family shows. None for any other page."""
    if not _family(entry):
        return None
    markup = Markup(page.url, page.body or b"", page.content_type)
    images = (markup.resolve(image.attrs.sget("src")) for image in markup.tree.css("img[src]"))
    links = [*markup.links, *filter(None, images)]
    markup.tree.strip_tags(["script", "style", "select"])
    return endless.contents(page.url, markup.tree.text(separator="\0").split("\0"), links)


def _family(entry: Entry) -> str:
    return "" if entry.doubt == ACTS else entry.doubt
