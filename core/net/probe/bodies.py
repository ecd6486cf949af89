"""Takes a response's body out of its framing and its packing, up to a limit."""

import io
from typing import NamedTuple

from core.net.framing import Framing, tokens
from core.net.heads import Head

MAX_BODY_BYTES = 512 * 1024  # as sent, and again once unpacked
MAX_CODINGS = 3
_PIECE = 16 * 1024
_CODINGS = ("gzip", "x-gzip", "deflate", "br", "zstd")  # browsers ignore any other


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
        self._codings = [coding for coding in tokens(head, "content-encoding") if coding in _CODINGS]
        self._framing = Framing(head)
        self.ended = self._framing.whole

    def feed(self, data: bytes) -> bool:
        """Returns whether to stop reading."""
        self.received += len(data)
        self._data += self._framing.feed(data)
        if self._framing.malformed:
            self.error = "the body's chunks are malformed"
        self.ended = self._framing.whole or self._framing.malformed
        return self.ended or self.received >= self.pause_at

    def close(self) -> bool:
        """The server hung up."""
        self._framing.close()
        if not self._framing.whole:
            self.error = "the connection closed before the body's end"
        self.ended = True
        return True

    def body(self) -> Body:
        """What has come so far, unpacked. Past the limit, what befell the rest is of no account."""
        body = _unpack(bytes(self._data), self._codings, whole=self.ended)
        if body.truncated:
            return body
        return Body(body.data, not self.ended and not self.error, self.error or body.error)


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
