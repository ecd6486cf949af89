"""Finds the parts of a page that its theme has marked: the site's logo, and the post's body."""

from copy import deepcopy
from itertools import islice, takewhile
from urllib.parse import urlsplit

from lxml.html import HtmlElement

from trawl.workers.jobs.posts.articles.selecting import is_in, outside_asides, select, title_headings
from trawl.workers.jobs.posts.articles.words import HTML, PATTERNS, SELECTORS, tidy

MAX_SHORT_LENGTH = 500  # characters. On less, trafilatura may fall back on all the text of the page
_MAX_PROSE_ELSEWHERE = 200
_MAX_TAGS_BEFORE_LEAD = 60
_LEAD_LENGTHS = range(20, 1000)


def unsign_logo(page: HtmlElement) -> None:
    """Keep the site's title from passing for an author, where a theme gives it `rel="author"`."""
    for link in select(page, SELECTORS["logo"]):
        if not is_in(link, "article"):
            link.attrib.pop("rel", None)


def without_references(page: HtmlElement, url: str) -> HtmlElement:
    """A copy without the URLs of other pages and other sites' files, whose dates are not this page's."""
    page, own = deepcopy(page), {"", urlsplit(url).netloc}
    for tag in page.xpath("//body//*[@href or @src]"):
        tag.attrib.pop("href", None)
        if "".join(tag.get("src", "").partition("//")[2].split("/")[:1]) not in own:
            del tag.attrib["src"]
    for link in page.iter("a"):
        if "/" in (text := link.text or "") and "." in text and " " not in text.strip():  # a URL, spelt out
            link.text = ""
    return page


def opening(page: HtmlElement) -> list[HtmlElement]:
    """Copies of what a theme shows between a post's title and its body: its lead, and an image with a caption."""
    title = max(title_headings(page) or select(page, "h1", 1), key=lambda tag: len(tag.text_content()), default=page)
    bodies, around = set(select(page, SELECTORS["body"])), set(title.iterancestors())
    following = title.xpath(f"following::*[position() <= {_MAX_TAGS_BEFORE_LEAD}]")
    before_body = takewhile(lambda tag: tag not in bodies, following)
    leads = [tag for tag in before_body if _is_lead(tag) and around.issuperset(tag.iterancestors("li", "a"))]
    figures = [tag for tag in select(page, SELECTORS["lead_image"]) if tag.find(".//figcaption") is not None]
    return [deepcopy(tag) for found in (leads, figures) for tag in islice(outside_asides(found), 1)]


def _is_lead(tag: HtmlElement) -> bool:
    if tag.tag not in ("p", "div", "h2", "h3") or not PATTERNS["lead"].search(tag.get("class", "")):
        return False
    is_teaser = any(each is not tag for each in tag.iter("h2", "h3", "h4", "img", "time", "form"))
    return not is_teaser and len(tidy(tag.text_content())) in _LEAD_LENGTHS


def short_body(page: HtmlElement) -> HtmlElement | None:
    """A copy of the post's body, if the page marks one, it is short, and there is no prose elsewhere."""
    marked = _only(page, SELECTORS["body"])
    holder = marked if marked is not None else _only(page, "article")
    if holder is None or (marked is None and not select(holder, f"h1, {SELECTORS['post_title']}", 1)):
        return None
    body = deepcopy(holder)
    for tag in select(body, SELECTORS["buttons"] + ("" if marked is not None else f", {SELECTORS['furniture']}"), None):
        if tag is not body:
            tag.drop_tree()
    if not 0 < len(tidy(body.text_content())) <= MAX_SHORT_LENGTH:
        return None
    inside = set(holder.iter())
    prose = (tag for tag in page.xpath("//body//*") if tag not in inside and _prose_length(tag))
    elsewhere = (tag for tag in outside_asides(prose) if not is_in(tag, "footer"))
    return body if sum(map(_prose_length, elsewhere)) <= _MAX_PROSE_ELSEWHERE else None


def _prose_length(tag: HtmlElement) -> int:
    """The length of an element's own text, if that is too long for a label or a link."""
    if tag.tag in HTML["dropped"] or tag.tag in ("footer", "aside", "noscript"):
        return 0
    length = len(tidy(tag.text_content() if tag.tag in ("p", "pre", "table") else "".join(tag.xpath("text()"))))
    return length if length > 80 else 0


def _only(page: HtmlElement, selector: str) -> HtmlElement | None:
    """The one match outside the asides; of matches within each other, the innermost."""
    found = list(outside_asides(select(page, selector)))
    return found[-1] if found and set(found[:-1]) <= set(found[-1].iterancestors()) else None
