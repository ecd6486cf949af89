"""Where the body of an HTTP/1 response ends: at its stated length, its last chunk, or the close."""

import re

from trawl.core.net.heads import Head

MAX_CHUNK_LINE = 16 * 1024
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t]*(?:;.*)?\r?").fullmatch
_LENGTH = re.compile(r"[0-9]{1,18}").fullmatch


def tokens(head: Head, name: str) -> list[str]:
    """The members of a header's list, in lower case."""
    return [token.strip().lower() for value in head.values(name) for token in value.split(",")]


class Framing:
    """Takes what follows a head in pieces of any size, and gives the body."""

    def __init__(self, head: Head, *, bodiless: bool = False, may_chunk: bool = True) -> None:
        bodiless = bodiless or head.status in (101, 204, 205, 304)
        self.chunked = may_chunk and not bodiless and "chunked" in tokens(head, "transfer-encoding")
        lengths = {0} if bodiless or self.chunked else set(map(int, filter(_LENGTH, tokens(head, "content-length"))))
        self.is_ambiguous = len(lengths) > 1
        self.left = lengths.pop() if len(lengths) == 1 else None  # of the body or chunk; None until the close
        self.whole = self.left == 0 and not self.chunked
        self.malformed = self.surplus = False
        self._in_trailer = False
        self._line = b""

    @property
    def ended(self) -> bool:
        """Whether there is no more to read."""
        return self.malformed or (self.whole and not self._in_trailer)

    @property
    def is_between_chunks(self) -> bool:
        return self.chunked and not self.left and not self.malformed

    def feed(self, data: bytes) -> bytes:
        if self.chunked:
            return self._feed_chunks(self._line + data)
        if self.left is None:
            return data
        body, self.surplus = data[: self.left], len(data) > self.left
        self.left -= len(body)
        self.whole = not self.left
        return body

    def close(self) -> None:
        """The server hung up."""
        self.whole = self.whole or self.left is None

    def _feed_chunks(self, data: bytes) -> bytes:
        pieces, at, self._line = [], 0, b""
        while at < len(data) and not self.ended:
            if self.left:
                pieces.append(piece := data[at : at + self.left])
                self.left, at = self.left - len(piece), at + len(piece)
            elif (end := data.find(b"\n", at)) < 0:
                self._line, at = data[at:], len(data)
                self.malformed = len(self._line) > MAX_CHUNK_LINE
            else:
                self._read_line(data[at:end])
                at = end + 1
        self.surplus = at < len(data)
        return b"".join(pieces)

    def _read_line(self, line: bytes) -> None:
        if not line.strip():
            self._in_trailer = False
        elif not self._in_trailer:
            size = _CHUNK_SIZE(line)
            self.left, self.malformed = int(size[1], 16) if size else 0, not size
            self.whole = self._in_trailer = bool(size) and not self.left
