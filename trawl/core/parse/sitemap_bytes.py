"""Turns a sitemap's bytes into text, whatever its name, content type or declaration claims."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from w3lib.encoding import html_body_declared_encoding

from trawl.core.chunks import ReadFile
from trawl.core.file_encoding import WINDOWS_1252, Decoder

MIB = 1024 * 1024
CUT_OFF = b"\x04"  # marks the end of a cut-off gzip, so that its half line is not taken for a URL
_BLOCK = 64 * 1024
_PACKED_PIECE = 1024  # it gives about a MiB at most, so gzip unpacks it whole and never reads ahead
_SINGLE_BYTE_COST = 64  # gzip reads padding and file names a byte at a time, which is slow
_GZIP = b"\x1f\x8b"


class SitemapError(Exception):
    """Completes a sentence that begins with the sitemap's URL. The entries read before it are good."""


class OverLimit(SitemapError):
    """A sitemap passed a limit. That is worth a warning even where the file was only guessed at."""


def as_text(chunks: Iterable[bytes]) -> Iterator[str]:
    """The text in small blocks, so that the reader can stop a bomb at any point."""
    blocks = _unpacked(iter(chunks))
    head = _head(blocks, 1024)
    declared = html_body_declared_encoding(head.lstrip())
    decoder = Decoder(declared if declared and declared not in ("utf-8", "replacement") else WINDOWS_1252)
    return (text.replace("\0", "\t") for text in decoder.decode(chain([head], blocks)))


def _head(chunks: Iterator[bytes], size: int) -> bytes:
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head


def _unpacked(chunks: Iterator[bytes], layers: int = 3) -> Iterator[bytes]:
    """Takes off each layer of gzip. Servers do gzip a file that is gzipped already."""
    head = _head(chunks, len(_GZIP))
    if head.startswith(_GZIP) and layers:
        yield from _unpacked(_gunzipped(chain([head], chunks)), layers - 1)
    else:
        for chunk in chain([head], chunks):
            yield from (chunk[start : start + _BLOCK] for start in range(0, len(chunk), _BLOCK))


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    chunk, taken, given = io.BytesIO(), 0, 0

    def read(size: int) -> bytes:
        nonlocal chunk, taken
        while not (data := chunk.read(min(size, _PACKED_PIECE))) and (following := next(chunks, None)) is not None:
            chunk = io.BytesIO(following)
        taken += _SINGLE_BYTE_COST if size == 1 else len(data)
        return data

    def check() -> None:
        if taken > given + MIB:  # nested in another layer, empty blocks could go on for ever
            raise OverLimit("unpacks to nothing, as a gzip bomb does")

    try:
        with gzip.GzipFile(fileobj=ReadFile(read, check), mode="rb") as unpacked:
            while block := unpacked.read1(2 * MIB):
                given += len(block)
                yield block
    except EOFError:
        yield CUT_OFF
    except (gzip.BadGzipFile, zlib.error) as error:
        if not str(error).startswith("Not a gzipped file"):  # as a cache's comment is, added after the end
            raise SitemapError(f"is a damaged gzip file ({error})") from None
