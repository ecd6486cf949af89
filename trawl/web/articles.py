"""A post's stored HTML and its revisions, made ready for a page."""

from difflib import SequenceMatcher
from html import escape

from markupsafe import Markup
from selectolax.lexbor import LexborHTMLParser

from trawl.core.store.connections import Document

MAX_COMPARED = 3000  # words of one changed passage, or lines of a text; more are shown as replaced whole
Piece = tuple[str, str]  # "ins", "del" or "", and some text


def body(post: Document, *, images: bool) -> Markup:
    """A post's HTML, less a leading title, which the page shows itself. Without `images`, each becomes a link."""
    tree = LexborHTMLParser(post.get("html") or "")
    assert tree.body
    if heading := tree.css_first("h1, h2, h3"):
        words, title = (" ".join(text.split()).casefold() for text in (heading.text(), post.get("title") or ""))
        is_title = words == title or (heading.tag == "h1" and "title" in post.get("given", ()))
        if is_title and tree.body.text().strip().startswith(heading.text().strip()):
            heading.decompose()
    for image in () if images else tree.css("img"):
        label = escape(f"[image{': ' + alt if (alt := image.attributes.get('alt')) else ''}]")
        link = LexborHTMLParser(f'<a href="{escape(image.attributes.get("src") or "")}">{label}</a>').css_first("a")
        assert link
        image.replace_with(link)
    for node in tree.css("[class]"):  # or a site could dress its text as the app's own
        del node.attrs["class"]
    return Markup(tree.body.inner_html or "")  # it was cleaned before it was stored


def differences(old: str, new: str) -> list[list[Piece]]:
    """Each paragraph that differs, in pieces."""
    before, after = ([line for line in text.splitlines() if line.strip()] for text in (old, new))
    passages = (
        (" ".join(before[start:end]).split(), " ".join(after[first:last]).split())
        for change, start, end, first, last in _opcodes(before, after)
        if change != "equal"
    )
    return [_pieces(was, now) for was, now in passages if was != now]


def _pieces(was: list[str], now: list[str]) -> list[Piece]:
    pieces = []
    for change, start, end, first, last in _opcodes(was, now):
        if change == "equal":
            pieces.append(("", " ".join(was[start:end])))
        else:
            pieces += [("del", " ".join(was[start:end])), ("ins", " ".join(now[first:last]))]
    return [piece for piece in pieces if piece[1]]


def _opcodes(one: list[str], other: list[str]) -> list[tuple[str, int, int, int, int]]:
    if max(len(one), len(other)) > MAX_COMPARED:
        return [("replace", 0, len(one), 0, len(other))]
    return list(SequenceMatcher(None, one, other).get_opcodes())
