"""Undoes a body's Content-Encoding as it is read, forgiving what a browser forgives."""

import gzip
import zlib
from collections.abc import Callable

import urllib3

from trawl.core.chunks import Read, ReadFile
from trawl.core.net.failures import Failure, Stage
from trawl.core.outcomes import Outcome

MAX_CODINGS = 5
_GZIP = ("gzip", "x-gzip")
_KNOWN = (*_GZIP, "deflate", "br", "zstd")


def unpacking(read: Read, codings: list[str], check: Callable[[], None]) -> Read:
    """Wrap `read` in unpackers, which raise Failure. `check` may raise, to end work that gives no output.

    As in a browser, a list with anything unknown in it, such as `UTF-8` or `none`, is disregarded.
    """
    codings = [coding for coding in codings if coding not in ("", "identity")]
    if not all(coding in _KNOWN for coding in codings):
        return read
    if len(codings) > MAX_CODINGS:
        raise Failure(Outcome.NOT_HTTP, Stage.RESPONSE, f"the body is packed more than {MAX_CODINGS} times")
    for coding in reversed(codings):
        read = _undoing(coding, ReadFile(read, check))
    return read


def _undoing(coding: str, source: ReadFile) -> Read:
    # urllib3's gzip withholds the end of a page whose checksum is wrong.
    unpacked: gzip.GzipFile | urllib3.HTTPResponse = (
        gzip.GzipFile(fileobj=source, mode="rb")
        if coding in _GZIP
        else urllib3.HTTPResponse(source, {"Content-Encoding": coding}, preload_content=False)
    )
    began = ended = False

    def read(size: int) -> bytes:
        nonlocal began, ended
        try:
            data = b"" if ended else unpacked.read1(size)
        except (gzip.BadGzipFile, EOFError, zlib.error, urllib3.exceptions.DecodeError) as error:
            is_at_end = source.ended or isinstance(error, gzip.BadGzipFile)  # a bad trailer, or something after it
            if not (is_at_end and (began or isinstance(error, EOFError))):
                raise Failure(
                    Outcome.NOT_HTTP, Stage.RESPONSE, "the body does not match its Content-Encoding"
                ) from None
            data = b""
        began, ended = True, not data
        return data

    return read
