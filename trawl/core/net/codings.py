"""Undoes a body's Content-Encoding as it is read, forgiving what a browser forgives."""

import gzip
import io
import zlib
from collections.abc import Callable

import urllib3

from trawl.core.net.failures import Failure, Stage
from trawl.core.outcomes import Outcome

Read = Callable[[int], bytes]  # gives up to that many bytes, and none at the end
MAX_CODINGS = 5
_GZIP = ("gzip", "x-gzip")
_KNOWN = (*_GZIP, "deflate", "br", "zstd")


class _Source(io.BufferedIOBase):
    def __init__(self, read: Read, check: Callable[[], None]) -> None:
        self._read, self._check = read, check
        self.ended = False

    def read1(self, size: int = -1) -> bytes:
        self._check()
        data = self._read(size)
        self.ended = not data
        return data

    def read(self, size: int | None = -1) -> bytes:
        """gzip takes a short read of its header for the end."""
        data = self.read1(size or 0)
        while size and len(data) < min(size, 2) and not self.ended:
            data += self.read1(size - len(data))
        return data


def unpacking(read: Read, codings: list[str], check: Callable[[], None]) -> Read:
    """Reads through the codings, and raises Failure. `check` may raise, to end work that gives no output.

    As in a browser, a list with anything unknown in it, such as `UTF-8` or `none`, is disregarded.
    """
    codings = [coding for coding in codings if coding not in ("", "identity")]
    if not all(coding in _KNOWN for coding in codings):
        return read
    if len(codings) > MAX_CODINGS:
        raise Failure(Outcome.NOT_HTTP, Stage.RESPONSE, f"the body is packed more than {MAX_CODINGS} times")
    for coding in reversed(codings):
        read = _undoing(coding, _Source(read, check))
    return read


def _undoing(coding: str, source: _Source) -> Read:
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
