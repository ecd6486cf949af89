"""What a browser loads to show a page: images, icons, scripts, styles, fonts, audio and video."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from importlib.resources import files
from typing import NamedTuple

from requests.utils import parse_header_links

from trawl.core.parse import css
from trawl.core.parse.html import Markup, srcset
from trawl.values import urls


class AssetType(StrEnum):
    IMAGE = "image"
    STYLE = "style"
    SCRIPT = "script"
    FONT = "font"
    MEDIA = "media"
    OTHER = "other"


class Asset(NamedTuple):
    url: str
    kind: AssetType
    cors: bool = False  # a browser asks for it with `Origin`


_LAZY: dict[str, list[str]] = tomllib.loads(files(__package__).joinpath("lazy_loaders.toml").read_text("utf-8"))
_DEFERRED = frozenset(name for names in _LAZY.values() for name in names)
_SRC, _SRCSET = ("src", *_LAZY["src"]), ("srcset", *_LAZY["srcset"])
_HREFS = ("href", "xlink:href")
_PLACES: list[tuple[str, tuple[str, ...], AssetType]] = [
    ("img, picture > source, input[type=image i]", (*_SRC, *_SRCSET), AssetType.IMAGE),
    ("source:not(picture > source)", _SRCSET, AssetType.IMAGE),
    (", ".join(f"[{name}]" for name in _LAZY["background"]), tuple(_LAZY["background"]), AssetType.IMAGE),
    ("image, use, feImage", _HREFS, AssetType.IMAGE),
    ("video", ("poster", *_LAZY["poster"]), AssetType.IMAGE),
    ("body, table, tr, th, td", ("background",), AssetType.IMAGE),
    ("script", (*_SRC, *_HREFS), AssetType.SCRIPT),
    ("audio, video, source:not(picture > source)", _SRC, AssetType.MEDIA),
    ("track, embed", ("src",), AssetType.OTHER),
    ("object", ("data",), AssetType.OTHER),
]
_RELATIONS = {"stylesheet": AssetType.STYLE, "modulepreload": AssetType.SCRIPT, "manifest": AssetType.OTHER}
_RELATIONS |= dict.fromkeys(
    ["icon", "mask-icon", "apple-touch-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image"],
    AssetType.IMAGE,
)
_PRELOADS = {kind.value: kind for kind in AssetType} | {"audio": AssetType.MEDIA, "video": AssetType.MEDIA}
is_font = re.compile(r"\.(?:woff2?|[ot]tf|eot)(?:\?|$)", re.IGNORECASE).search
_IS_ADDRESS = re.compile(r"/|\.[a-z]\w{1,4}(?:[?#]|$)", re.IGNORECASE).search
_IS_TEMPLATE = re.compile(r"[{}<>]|^\s*(?:rgb|hsl|var|[a-z-]*gradient)a?\(").search
_BARE_PARAMETERS = re.compile(r"(;\s*(?:crossorigin|nopush))(?=\s*(?:[;,]|$))").sub
_SHADOW_ROOTS = re.compile(rb"<template(?=\s[^<>]*shadowrootmode)", re.IGNORECASE).sub


def with_shadow_roots(body: bytes) -> bytes:
    """The page with its shadow roots as ordinary elements. A browser shows them; the parser would set them aside."""
    return _SHADOW_ROOTS(b"<shadow-root", body)


def of_page(markup: Markup) -> Iterator[Asset]:
    """The assets that a page's markup names. A URL may come twice."""
    frames = (node.attrs.sget("srcdoc").encode() for node in markup.tree.css("iframe[srcdoc]"))
    yield from _resolved(_written_in(markup), markup.resolve)
    for body in frames:
        frame = Markup(markup.base, body, "text/html; charset=utf-8")
        yield from _resolved(_written_in(frame), frame.resolve)


def of_headers(url: str, headers: Iterable[tuple[str, str]]) -> Iterator[Asset]:
    """The preloads of a page's `Link` headers."""
    written = []
    for link in header_links(headers):
        if kind := _linked(link.get("rel", ""), link.get("as", "")):
            written.append(Asset(link["url"], kind, "crossorigin" in link or link["rel"] == "modulepreload"))
    return _resolved(written, lambda reference: urls.resolve(reference, url))


def header_links(headers: Iterable[tuple[str, str]]) -> Iterator[dict[str, str]]:
    """Each link of the `Link` headers: its `url` as written, and its parameters by their names in lower case."""
    for name, value in headers:
        # The parser ends a link at its first parameter without a value.
        for link in parse_header_links(_BARE_PARAMETERS(r"\1=", value)) if name.lower() == "link" else ():
            yield {key.lower(): text for key, text in link.items()}


def of_style_sheet(url: str, body: bytes, content_type: str = "") -> Iterator[Asset]:
    return _resolved(_in_css(css.decode(body, content_type)), lambda reference: urls.resolve(reference, url))


def _resolved(written: Iterable[Asset], resolve: Callable[[str], str | None]) -> Iterator[Asset]:
    for reference, kind, cors in written:
        reference = reference.strip()
        # An empty reference, or a bare fragment, means the document itself.
        if 0 < len(reference) <= urls.MAX_URL_LENGTH and reference[0] != "#" and (url := resolve(reference)):
            font = kind is AssetType.FONT or (kind is AssetType.IMAGE and is_font(url))
            yield Asset(url, AssetType.FONT, True) if font else Asset(url, kind, cors)


def _in_css(text: str) -> Iterator[Asset]:
    return (Asset(found.text, AssetType.STYLE if found.imported else AssetType.IMAGE) for found in css.references(text))


def _linked(relations: str, destination: str) -> AssetType | None:
    hinted = _PRELOADS.get(destination.lower(), AssetType.OTHER)
    kinds = (hinted if each in ("preload", "prefetch") else _RELATIONS.get(each) for each in relations.lower().split())
    return next(filter(None, kinds), None)


def _in_import_map(text: str) -> Iterator[Asset]:
    """The modules of an import map. An address that ends with a slash is only a prefix."""
    with suppress(ValueError, AttributeError, RecursionError):
        whole = json.loads(text)
        for imports in [whole.get("imports", {}), *whole.get("scopes", {}).values()]:
            addresses = (each for each in imports.values() if isinstance(each, str) and not each.endswith("/"))
            yield from (Asset(each, AssetType.SCRIPT, True) for each in addresses)


def _in_attribute(name: str, value: str) -> list[str]:
    """The references of an attribute. A lazy loader's name may also hold a colour, a switch or a template."""
    if name in _DEFERRED and "url(" in value:
        return [found.text for found in css.references(value)]
    references = srcset(value) if name.endswith("set") else [value]
    if name not in _DEFERRED:
        return references
    is_plain = name in ("data-src", "data-srcset")  # nothing else goes by these names
    return [each for each in references if (is_plain or _IS_ADDRESS(each)) and not _IS_TEMPLATE(each)]


def _written_in(markup: Markup) -> Iterator[Asset]:
    tree = markup.tree
    for node in tree.tags("link"):
        attrs = node.attrs
        if kind := _linked(attrs.sget("rel"), attrs.sget("as")):
            cors = "crossorigin" in attrs or attrs.sget("rel").lower() == "modulepreload"
            yield from (Asset(each, kind, cors) for each in [attrs.sget("href"), *srcset(attrs.sget("imagesrcset"))])
    for selector, names, kind in _PLACES:
        for node in tree.css(selector):
            attributes = node.attributes
            cors = "crossorigin" in attributes or attributes.get("type") == "module"
            for name in filter(attributes.get, names):
                yield from (Asset(each, kind, cors) for each in _in_attribute(name, attributes[name] or ""))
    for node in tree.css("script[type=importmap i]"):
        yield from _in_import_map(node.text())
    for node in tree.tags("style"):
        yield from _in_css(node.text(deep=False))  # within SVG, styles can nest
    for node in tree.css("[style]"):
        if "(" in (style := node.attrs.sget("style")):
            yield from _in_css(style)
