"""Reads an HTML page as a browser does: its encoding, its title and its links."""

import codecs
import re
from functools import lru_cache

import webencodings
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from core.net import urls

MAX_TITLE_LENGTH = 1000
MAX_LINKS = 50_000
MAX_LINK_BYTES = 6 * 2**20  # a record must fit MongoDB's 16 MiB
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w:.-]+)""", re.IGNORECASE).search
_DECLARATIONS = re.compile(rb"<!--.*?(?:-->|\Z)|<meta[\s/][^<>]*|\A<\?xml[^<>]*", re.IGNORECASE | re.DOTALL).finditer
_DECLARES = re.compile(r"[\s/\"']charset\s*=|http-equiv", re.IGNORECASE).search
_QUOTED = re.compile(r"""(?<==)\s*(?:"[^"]*"|'[^']*')""").sub
_PRESCAN = 16 * 1024  # browsers look at 1,024 bytes, and start again if they meet a later declaration
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE).match
_CANDIDATE = re.compile(r"[^ \t\r\n\f,][^ \t\r\n\f]*").search
_DESCRIPTORS_END = re.compile(r",|\([^)]*").finditer
_SPACES = re.compile(r"[ \t\r\n\f]+").sub
# In XHTML these may close themselves. An HTML parser would take the rest of the page for their text.
_SELF_CLOSED = re.compile(rb"<(script|style|title|textarea|iframe)(\s[^<>]*)?/>").sub
_PADDING = "".join(map(chr, range(33)))
# What the Encoding Standard means by these names is wider than Python's codecs of the same name.
_WIDER = {"gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949", "big5": "big5hkscs"}


def encoding_of(body: bytes, content_type: str = "") -> str:
    """By the byte order mark, the header, the page's own word, and lastly whether it is valid UTF-8."""
    for mark, name in _BOMS.items():
        if body.startswith(mark):
            return name
    if told := _label(content_type):
        return told
    for found in _DECLARATIONS(body, 0, _PRESCAN):
        tag = found[0].decode("latin-1").replace("encoding", " charset")
        if not tag.startswith("<!") and _DECLARES(_QUOTED("", tag)) and (told := _label(tag)):
            return "utf-8" if told.startswith("utf-16") else told
    try:
        body.decode()
    except UnicodeDecodeError:
        return "windows-1252"
    return "utf-8"


def _label(text: str) -> str | None:
    found = _CHARSET(text)
    encoding = found and webencodings.lookup(found[1])
    return str(encoding.name) if encoding and encoding.name not in ("replacement", "x-user-defined") else None


def _codec(encoding: str) -> str:
    return _WIDER.get(encoding) or str(webencodings.lookup(encoding).codec_info.name)


def decode(body: bytes, encoding: str) -> str:
    return body.decode(_codec(encoding), "replace").removeprefix("\ufeff")


def srcset(value: str) -> list[str]:
    """The references of a `srcset`, in which a comma may also be part of a URL."""
    references, at = [], 0
    while found := _CANDIDATE(value, at):
        references.append(found[0].rstrip(","))
        at = found.end()
        if not found[0].endswith(","):
            at = next((mark.end() for mark in _DESCRIPTORS_END(value, at) if mark[0] == ","), len(value))
    return references


_resolve = lru_cache(maxsize=20_000)(urls.resolve)


class Markup:
    def __init__(self, url: str, body: bytes, content_type: str = "") -> None:
        self.url = url
        self.encoding = encoding_of(body, content_type)
        self.cut_short = False  # it has more links than the limits allow
        if "xhtml+xml" in content_type.lower():
            body = _SELF_CLOSED(rb"<\1\2></\1>", body)
        plain = self.encoding == "utf-8"
        source = body.removeprefix(codecs.BOM_UTF8) if plain else decode(body, self.encoding)
        self.tree = LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
        self._query_codec = "utf-8" if self.encoding.startswith("utf") else _codec(self.encoding)
        self._links: list[str] | None = None
        self._rare = self.tree.css('base[href], area[href], frame, iframe, meta[http-equiv="refresh" i]')  # one pass
        bases = (node.attrs.sget("href") for node in self._rare if node.tag == "base")
        self.base = urls.resolve(next(bases, ""), url) or url
        self._folder = self.base.partition("?")[0].rpartition("/")[0] + "/"

    def resolve(self, reference: str) -> str | None:
        reference = reference.strip(_PADDING)
        # Most references mean the same throughout a folder, so its pages share the work.
        whole = not reference or reference[0] in "?#" or (":" in reference and "://" not in reference)
        resolver = _resolve if len(reference) < 300 else urls.resolve
        return resolver(reference, self.base if whole else self._folder, self._query_codec)

    @property
    def title(self) -> str | None:
        node = self.tree.css_first("title:not(svg title)")
        return (_SPACES(" ", node.text()).strip(" ")[:MAX_TITLE_LENGTH] or None) if node else None

    @property
    def links(self) -> list[str]:
        """Where a visitor can go from here: anchors, image maps, frames and a refresh. Each once."""
        if self._links is None:
            self._links = self._find_links()
        return self._links

    def _find_links(self) -> list[str]:
        # Anchors within the page can be most of its links, and one stands for all.
        written = ["#"] if self.tree.css_first('a[href^="#"]') else []
        written += [node.attrs["href"] or "" for node in self.tree.css('a[href]:not([href^="#"])')]
        for node in self._rare:
            if node.tag == "area":
                written.append(node.attrs.sget("href"))
            elif node.tag == "meta" and (to := _REFRESH(node.attrs.sget("content"))):
                written.append(to[1] or to[2] or to[3] or "")
            elif node.tag in ("frame", "iframe") and (source := node.attrs.sget("src")):
                written.append(source)
        # The mark stays, because a space before it is part of the path.
        distinct = {text[: text.find("#") + 1] or text: None for text in written}
        found: dict[str, None] = {}
        room = MAX_LINK_BYTES
        for url in map(self.resolve, distinct):
            if url and url not in found:
                room -= len(url)
                if room < 0 or len(found) == MAX_LINKS:
                    self.cut_short = True
                    break
                found[url] = None
        return list(found)
