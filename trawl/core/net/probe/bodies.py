"""Gathers the start of a response's body as it arrives, and unpacks it up to a limit."""

import io
from typing import NamedTuple

from trawl.core.net.failures import Failure, Stage
from trawl.core.net.framing import Framing, tokens
from trawl.core.net.heads import Head
from trawl.core.outcomes import Outcome

MAX_BODY_BYTES = 512 * 1024  # as sent, and again once unpacked
MAX_STEPS = 1000  # reads by the unpackers, which endless padding keeps busy with no output
_PIECE = 16 * 1024


class BodyStart(NamedTuple):
    data: bytes
    truncated: bool  # there was more than the limit
    error: str | None


class BodyReader:
    """Holds a body still packed, since each unpacker under way may take megabytes."""

    began = True

    def __init__(self, head: Head, pause_at: int) -> None:
        self.received = 0
        self.pause_at = pause_at
        self.error: str | None = None
        self._framing = Framing(head)
        self._codings = tokens(head, "content-encoding")
        self._data = bytearray()

    @property
    def ended(self) -> bool:
        return self._framing.whole or self.error is not None

    def feed(self, data: bytes) -> bool:
        """Take what has arrived, and return whether to stop reading."""
        self.received += len(data)
        self._data += self._framing.feed(data)
        if self._framing.malformed and not self._framing.whole:
            self.error = "the body's chunks are malformed"
        return self.ended or self.received >= self.pause_at

    def close(self) -> bool:
        """Note that the server hung up."""
        self._framing.close()
        if not self._framing.whole:
            self.error = "the connection closed before the body's end"
        return True

    def body(self) -> BodyStart:
        """What has come so far, unpacked. Past the limit, what befell the rest is of no account."""
        data, error = _unpack(bytes(self._data), self._codings)
        if len(data) > MAX_BODY_BYTES:
            return BodyStart(data[:MAX_BODY_BYTES], True, None)
        return BodyStart(data, not self.ended, self.error or error)


def _unpack(packed: bytes, codings: list[str]) -> tuple[bytes, str | None]:
    """The data, to a little over the limit, and why no more of it could be had."""
    from trawl.core.net.codings import unpacking  # only --page needs it

    steps = 0

    def check() -> None:
        nonlocal steps
        if (steps := steps + 1) > MAX_STEPS:
            raise Failure(Outcome.TOO_LARGE, Stage.RESPONSE, "the body takes too much work to unpack")

    plain = bytearray()
    try:
        read = unpacking(io.BytesIO(packed).read, codings if packed else [], check)
        while len(plain) <= MAX_BODY_BYTES and (piece := read(_PIECE)):
            plain += piece
    except Failure as failure:
        return bytes(plain), failure.reason
    return bytes(plain), None
