"""Takes a response's body out of its framing and its packing, up to a limit."""

import io
import re
from typing import NamedTuple

from core.net.heads import Head

MAX_BODY_BYTES = 512 * 1024  # as sent, and again once unpacked
MAX_CODINGS = 3
_PIECE = 16 * 1024
_CODINGS = ("gzip", "x-gzip", "deflate", "br", "zstd")  # browsers ignore any other
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t]*(?:;[^\n]*)?\r?").fullmatch


class Body(NamedTuple):
    data: bytes = b""
    truncated: bool = False  # there was more than the limit
    error: str | None = None


class BodyReader:
    """Takes a body in pieces of any size, and undoes its framing."""

    began = True

    def __init__(self, head: Head, pause_at: int) -> None:
        self._data = bytearray()
        self.received = 0
        self.pause_at = pause_at
        self.error: str | None = None
        self._codings = [coding for coding in _tokens(head, "content-encoding") if coding in _CODINGS]
        self._chunked = "chunked" in _tokens(head, "transfer-encoding")
        self._left = 0 if self._chunked else _stated_length(head)  # of this chunk or the body; None until the close
        self._line = b""
        self.ended = self._left == 0 and not self._chunked

    def feed(self, data: bytes) -> bool:
        """Returns whether to stop reading."""
        self.received += len(data)
        if self._chunked:
            self._feed_chunks(data)
        else:
            self._data += data[: self._left]
            if self._left is not None:
                self._left = max(0, self._left - len(data))
                self.ended = not self._left
        return self.ended or self.received >= self.pause_at

    def close(self) -> bool:
        """The server hung up."""
        if self._left is not None:
            self.error = "the connection closed before the body's end"
        self.ended = True
        return True

    def body(self) -> Body:
        """What has come so far, unpacked. Past the limit, what befell the rest is of no account."""
        body = _unpack(bytes(self._data), self._codings, whole=self.ended)
        if body.truncated:
            return body
        return Body(body.data, not self.ended and not self.error, self.error or body.error)

    def _feed_chunks(self, data: bytes) -> None:
        data, at, self._line = self._line + data, 0, b""
        while at < len(data) and not self.ended:
            if self._left:
                piece = data[at : at + self._left]
                self._data += piece
                self._left, at = self._left - len(piece), at + len(piece)
            elif (end := data.find(b"\n", at)) < 0:
                self._line = data[at:]
                return
            else:
                line, at = data[at:end], end + 1
                if size := _CHUNK_SIZE(line):
                    self._left = int(size[1], 16)
                    self.ended = not self._left
                elif line.strip():
                    self.ended, self.error = True, "the body's chunks are malformed"


def _unpack(data: bytes, codings: list[str], *, whole: bool) -> Body:
    """Undo each Content-Encoding, up to the limit. Data that is not `whole` is expected to break off."""
    import urllib3  # only --page needs it

    if len(codings) > MAX_CODINGS:
        return Body(error=f"the body is packed more than {MAX_CODINGS} times")
    truncated, error = not codings and len(data) > MAX_BODY_BYTES, None
    for coding in reversed(codings if data else ()):  # one at a time, so that the limit holds between them too
        packed = urllib3.HTTPResponse(io.BytesIO(data), {"Content-Encoding": coding}, preload_content=False)
        plain = bytearray()
        try:
            while len(plain) <= MAX_BODY_BYTES and (piece := packed.read1(_PIECE, decode_content=True)):
                plain += piece
        except urllib3.exceptions.DecodeError:
            if not plain or (whole and not truncated):
                error = f"the body is not valid {coding}"
        data = bytes(plain)
        truncated |= len(data) > MAX_BODY_BYTES
    return Body(data[:MAX_BODY_BYTES], truncated, error)


def _tokens(head: Head, name: str) -> list[str]:
    return [token.strip().lower() for value in head.values(name) for token in value.split(",")]


def _stated_length(head: Head) -> int | None:
    lengths = set(_tokens(head, "content-length"))
    text = lengths.pop() if len(lengths) == 1 else ""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None
