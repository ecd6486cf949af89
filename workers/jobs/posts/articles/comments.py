"""Removes what readers wrote, which could pass for the post, its title, its author or its date."""

import re

from lxml import etree
from lxml.html import HtmlElement

from trawl.workers.jobs.posts.articles.selecting import select, title_headings
from trawl.workers.jobs.posts.articles.words import PATTERNS, SELECTORS

_BOXES = ("div", "section", "aside", "article", "ol", "ul", "li", "dl", "p", "nav", "table", "details", "footer")
_HEADINGS = ("h2", "h3", "h4", "h5")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|_+")


def drop_comments(page: HtmlElement) -> None:
    titles = title_headings(page)
    around_title = _with_ancestors([*titles, *select(page, "main", 1)])
    # These are marks that a comment may have too, so only the first counts.
    likely = select(page, SELECTORS["body"], 1) + (titles or select(page, f"h1, h2, {SELECTORS['post_title']}", 1))
    around_post = around_title | _with_ancestors(likely)
    bodies = set(select(page, SELECTORS["body"]))
    waiting = [(page, False)]
    while waiting:
        tag, is_in_body = waiting.pop()
        if _is_thread(tag):
            is_comment = tag not in around_title
        else:  # a post may itself have a section "Comments", and an opinion piece may be called one
            is_comment = _is_marked(tag, "comments") and tag not in around_post and (not is_in_body or _is_signed(tag))
        if is_comment:
            tag.drop_tree()
        elif tag.tag != "pre":
            if is_in_body and tag.get("id") == "comments" and tag.get("class") in (None, "section"):
                del tag.attrib["id"]  # the author's section, which trafilatura would drop
            waiting += [(child, is_in_body or tag in bodies) for child in tag.iterchildren(etree.Element)]
    _drop_unmarked(page, around_post, bodies)


def _drop_unmarked(page: HtmlElement, around_post: set[HtmlElement], bodies: set[HtmlElement]) -> None:
    """Remove the comments that only their heading gives away, such as "12 Responses to"."""
    for heading in list(page.iter(*_HEADINGS)):
        words = " ".join(heading.text_content().lower().split())
        is_counted = PATTERNS["counted_comments"].match(words)
        if not (is_counted or PATTERNS["comments_heading"].match(words)):
            continue
        while heading.getnext() is None and heading.getparent() not in (None, *around_post):
            heading = heading.getparent()
        rest = [heading, *heading.itersiblings(etree.Element)]
        is_certain = bodies.isdisjoint(heading.iterancestors()) and (is_counted or bodies)
        if around_post.isdisjoint(rest) and (is_certain or any(map(_is_signed, rest[:2]))):
            for tag in rest:
                tag.drop_tree()


def _with_ancestors(tags: list[HtmlElement]) -> set[HtmlElement]:
    return {each for tag in tags for each in (tag, *tag.iterancestors())}


def _is_thread(tag: HtmlElement) -> bool:
    """Whether it has a mark that only readers' comments are given."""
    is_typed = tag.get("itemtype", "").endswith(("/Comment", "/UserComments"))
    return is_typed or "comment" in tag.get("itemprop", "").split() or _is_marked(tag, "comment_thread")


def _is_marked(tag: HtmlElement, pattern: str) -> bool:
    names = _WORD_START.sub("-", f"{tag.get('class', '')} {tag.get('id', '')}").lower().split()
    return tag.tag in _BOXES and any(map(PATTERNS[pattern].fullmatch, names))


def _is_signed(tag: HtmlElement) -> bool:
    """Whether it has what a comment has and an author's section lacks, such as a time or a form to reply in."""
    return bool(select(tag, SELECTORS["comment_parts"], 1)) or any(map(_is_thread, tag.iter(*_BOXES)))
