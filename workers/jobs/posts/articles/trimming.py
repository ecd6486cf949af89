"""Finds the parts of a page that its theme has marked: the comments, the site's logo, and the post's body."""

from copy import deepcopy
from urllib.parse import urlsplit

from lxml.html import HtmlElement

from workers.jobs.posts.articles.selecting import is_in, outside_asides, select
from workers.jobs.posts.articles.words import HTML, SELECTORS, tidy

MAX_SHORT_LENGTH = 500  # characters. On less, trafilatura may fall back on all the text of the page
_MAX_PROSE_ELSEWHERE = 200
_BOXES = ("div", "section", "aside", "article", "ol", "ul", "li", "dl", "p", "nav")


def drop_comments(page: HtmlElement) -> None:
    """Remove what readers wrote, which could pass for the post, its author or its date."""
    bodies = set(select(page, SELECTORS["body"]))
    for tag in select(page, SELECTORS["comments"], None):
        # A post may itself have a section "Comments", and code has comments too.
        is_the_posts = is_in(tag, "pre") or not bodies.isdisjoint(tag.iterancestors())
        if tag.tag in _BOXES and not is_the_posts and not select(tag, f"h1, main, {SELECTORS['post_title']}", 1):
            tag.drop_tree()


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
