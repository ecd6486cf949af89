"""What a browser loads to show a page: images, icons, scripts, styles, fonts, audio and video."""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum

from core.net import css, urls
from core.net.markup import Markup, decode, encoding_of, srcset


class Kind(StrEnum):
    IMAGE = "image"
    STYLE = "style"
    SCRIPT = "script"
    FONT = "font"
    MEDIA = "media"
    OTHER = "other"


Asset = tuple[str, Kind]

# The data- forms are those of lazy loaders.
_SOURCES = ("src", "data-src", "srcset", "data-srcset")
_HREFS = ("href", "xlink:href")
_PLACES: list[tuple[str, tuple[str, ...], Kind]] = [
    ("img, source[srcset], source[data-srcset], input[type=image i]", _SOURCES, Kind.IMAGE),
    ("image, use", _HREFS, Kind.IMAGE),
    ("video", ("poster",), Kind.IMAGE),
    ("body, table, td", ("background",), Kind.IMAGE),
    ("script", ("src",), Kind.SCRIPT),
    ("audio, video, source", ("src", "data-src"), Kind.MEDIA),
    ("track, embed", ("src",), Kind.OTHER),
    ("object", ("data",), Kind.OTHER),
]
_RELATIONS = {"stylesheet": Kind.STYLE, "modulepreload": Kind.SCRIPT, "manifest": Kind.OTHER}
_RELATIONS |= dict.fromkeys(
    ["icon", "mask-icon", "apple-touch-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image"], Kind.IMAGE
)
_PRELOADS = {kind.value: kind for kind in Kind} | {"audio": Kind.MEDIA, "video": Kind.MEDIA}
_IS_FONT = re.compile(r"\.(?:woff2?|[ot]tf|eot)(?:\?|$)", re.IGNORECASE).search
_CHARSET_RULE = re.compile(rb'@charset "([\w:.-]{1,40})";').match


def of_page(markup: Markup) -> Iterator[Asset]:
    """A URL may come twice."""
    return _resolved(_written_in(markup), markup.resolve)


def of_style_sheet(url: str, body: bytes, content_type: str = "") -> Iterator[Asset]:
    rule = _CHARSET_RULE(body)
    declared = rule[1].decode() if rule and not rule[1].lower().startswith(b"utf-16") else "utf-8"
    text = decode(body, encoding_of(body[:3], f"{content_type}; charset={declared}"))
    return _resolved(_in_css(text), lambda reference: urls.resolve(reference, url))


def _resolved(written: Iterable[Asset], resolve: Callable[[str], str | None]) -> Iterator[Asset]:
    for reference, kind in written:
        reference = reference.strip()
        # An empty reference, or a bare fragment, means the document itself.
        if 0 < len(reference) <= urls.LONGEST_URL and reference[0] != "#" and (url := resolve(reference)):
            yield url, Kind.FONT if kind is Kind.IMAGE and _IS_FONT(url) else kind


def _in_css(text: str) -> Iterator[Asset]:
    return ((found.text, Kind.STYLE if found.imported else Kind.IMAGE) for found in css.references(text))


def _written_in(markup: Markup) -> Iterator[Asset]:
    tree = markup.tree
    for node in tree.tags("link"):
        for relation in node.attrs.sget("rel").lower().split():
            hinted = _PRELOADS.get(node.attrs.sget("as").lower(), Kind.OTHER)
            if kind := hinted if relation in ("preload", "prefetch") else _RELATIONS.get(relation):
                yield from ((each, kind) for each in [node.attrs.sget("href"), *srcset(node.attrs.sget("imagesrcset"))])
                break
    for selector, names, kind in _PLACES:
        for node in tree.css(selector):
            attributes = node.attributes
            for name in names:
                value = attributes.get(name) or ""
                yield from ((each, kind) for each in (srcset(value) if name.endswith("srcset") else [value]))
    for node in tree.tags("style"):
        yield from _in_css(node.text(deep=False))  # within SVG, styles can nest
    for node in tree.css("[style]"):
        if "(" in (style := node.attrs.sget("style")):
            yield from _in_css(style)
