"""Selects the elements of a parsed page."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

import cssselect
from lxml import etree
from lxml.html import HtmlElement

from trawl.workers.jobs.posts.articles.words import PATTERNS, SELECTORS, key

MAX_MATCHES = 30
_MAX_ALL = 2000


def select(page: HtmlElement, selector: str, most: int | None = MAX_MATCHES) -> list[HtmlElement]:
    """The first matches of a CSS selector, in the page's order. With None, up to 2,000 of each alternative."""
    return list(_compiled(selector, MAX_MATCHES if most else _MAX_ALL)(page)[:most])


@cache
def _compiled(selector: str, most: int) -> etree.XPath:
    """A CSS selector as XPath. Each alternative is cut short first: libxml2 takes quadratic time to merge them."""
    paths = map(cssselect.HTMLTranslator().selector_to_xpath, cssselect.parse(selector))
    return etree.XPath("|".join(f"({path})[position() <= {most}]" for path in paths))


def title_headings(page: HtmlElement) -> list[HtmlElement]:
    """The first heading with each wording that the page's title has."""
    title = key(" ".join(page.xpath("//title/text() | //meta[@property='og:title']/@content")))
    found: dict[str, HtmlElement] = {}
    for heading in select(page, f"h1, h2, h3, {SELECTORS['post_title']}"):
        words = key(heading.text_content())
        is_echo = any(words in earlier for earlier in found)  # a comment's heading may be a word of the title
        if words and f" {words} " in f" {title} " and not is_echo:
            found[words] = heading
    return list(found.values())


def is_in(tag: HtmlElement, name: str) -> bool:
    return next(tag.iterancestors(name), None) is not None


def outside_asides(tags: Iterable[HtmlElement]) -> Iterator[HtmlElement]:
    """The tags that are not in a comment, a teaser for another post, or the like."""
    for tag in tags:
        for parent in tag.iterancestors():
            if parent.tag in ("main", "body") or (parent.tag == "article" and _has_h1(parent)):
                yield tag
                break
            labels = f"{parent.get('class', '')} {parent.get('id', '')}".lower()
            is_aside = PATTERNS["elsewhere"].search(labels) and not re.search("(entry|post|article)-footer", labels)
            if parent.tag in ("aside", "nav") or (is_aside and not _has_h1(parent)):
                break
        else:
            yield tag


def _has_h1(tag: HtmlElement) -> bool:
    return next(tag.iterdescendants("h1"), None) is not None
