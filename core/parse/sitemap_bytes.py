"""Turns a sitemap's bytes into text, whatever its name, content type or declaration claims."""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

MIB = 1024 * 1024
CUT_OFF = b"\x04"  # marks the end of a cut-off gzip, so that its half line is not taken for a URL
_BLOCK = 64 * 1024
_GZIP = b"\x1f\x8b"
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding\s*=\s*["']([\w-]+)""")


class SitemapError(Exception):
    """Completes a sentence that begins with the sitemap's URL. The entries read before it are good."""


class OverLimit(SitemapError):
    """Worth a warning even where the file was only guessed at."""


def as_text(chunks: Iterable[bytes]) -> Iterator[str]:
    """In small blocks, so that the reader can stop a bomb at any point."""
    return _decoded(_unpacked(iter(chunks)))


def _head(chunks: Iterator[bytes], size: int) -> bytes:
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head


def _unpacked(chunks: Iterator[bytes], layers: int = 3) -> Iterator[bytes]:
    """Servers do gzip a file that is gzipped already."""
    head = _head(chunks, len(_GZIP))
    if head.startswith(_GZIP) and layers:
        yield from _unpacked(_gunzipped(chain([head], chunks)), layers - 1)
    else:
        for chunk in chain([head], chunks):
            yield from (chunk[start : start + _BLOCK] for start in range(0, len(chunk), _BLOCK))


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member, taken, given = zlib.decompressobj(31), 0, 0
    for data in chunks:
        taken += len(data)
        if taken > given + MIB:  # nested in another layer, empty blocks could go on for ever
            raise OverLimit("unpacks to nothing, as a gzip bomb does")
        while data:
            if member.eof:
                if not _GZIP.startswith(data[:2]):
                    return  # such as a cache's comment, added after the end
                member = zlib.decompressobj(31)
            try:
                block = member.decompress(data, _BLOCK)
            except zlib.error as error:
                raise SitemapError(f"is a damaged gzip file ({error})") from None
            given += len(block)
            yield block
            data = member.unused_data if member.eof else member.unconsumed_tail
    if not member.eof:
        yield member.flush()
        yield CUT_OFF


def _decoded(blocks: Iterator[bytes]) -> Iterator[str]:
    head = _head(blocks, 1024)
    decoder = codecs.getincrementaldecoder(_encoding(head))("trawl-sitemap")
    for block in chain([head], blocks):
        yield decoder.decode(block).replace("\0", "\t")
    yield decoder.decode(b"", final=True)


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if re.match(rb"([^\0]\0){4}|(\0[^\0]){4}", head):
        return "utf-16-le" if head[0] else "utf-16-be"
    name = match[1].decode().lower() if (match := _DECLARED.match(head)) else ""
    if name.startswith(("iso-8859", "windows-125", "shift", "euc", "gb", "big5", "koi8")):  # "utf-16" here is a lie
        try:
            return codecs.lookup(name).name
        except LookupError:
            pass
    return "utf-8-sig"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("trawl-sitemap", _as_windows_1252)
