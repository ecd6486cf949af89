"""Makes http.client read a response as a browser does.

Left alone, it refuses odd status lines, takes a `103 Early Hints` for the answer, drops every header after a line that
it cannot parse, and loses what it has read of a body that breaks off.
"""

import re
import ssl
from http.client import HTTPMessage, HTTPResponse

from trawl.core.net.failures import Failure, Stage
from trawl.core.net.framing import Framing, tokens
from trawl.core.net.heads import MAX_HEAD_BYTES, Head, HeadReader
from trawl.core.outcomes import Outcome

_PIECE = 256 * 1024
_WITHOUT_STATUS = re.compile(rb"\A(HTTP/\d\.\d)(?=[ \t]+[A-Za-z]|\s*\Z)").sub


class LenientResponse(HTTPResponse):
    """urllib3 is shown no headers, so it only looks after the connection."""

    head: Head
    framing: Framing
    _method: str

    def begin(self) -> None:
        """Read the head. Raises Failure."""
        reader, first = HeadReader(), self.fp.readline(MAX_HEAD_BYTES + 1)
        head = reader.feed(_WITHOUT_STATUS(rb"\1 200", first))
        while head is None:
            head = reader.feed(data) if (data := self.fp.read1(_PIECE)) else reader.close()
        is_old, wishes = first.startswith(b"HTTP/1.0"), tokens(head, "connection")
        self.head, self.framing = head, Framing(head, bodiless=self._method == "HEAD", may_chunk=not is_old)
        if self.framing.is_ambiguous:
            raise Failure(Outcome.NOT_HTTP, Stage.RESPONSE, "the response states several values of Content-Length")
        self.status, self.reason, self.version = head.status, head.reason, 10 if is_old else 11
        self.headers = self.msg = HTTPMessage()
        self.will_close = "close" in wishes or (is_old and "keep-alive" not in wishes) or self.framing.left is None
        self._unread, self._at, self._hung_up = self.framing.feed(reader.rest), 0, False

    @property
    def fields(self) -> list[tuple[str, str]]:
        """The headers in their order, each value as the Latin-1 reading of its bytes."""
        latin1 = set(self.head.latin1)
        fields = []
        for place, (name, value) in enumerate(self.head.headers):
            if not value.isascii() and f"headers.{place}.1" not in latin1:
                value = value.encode().decode("latin-1")
            fields.append((name.rstrip(), value.replace("\r", " ")))
        return fields

    @property
    def broke_off(self) -> bool:
        return not self.framing.whole and (self._hung_up or self.framing.malformed)

    @property
    def leaves_connection_clean(self) -> bool:
        framing = self.framing
        return framing.ended and not (framing.malformed or framing.surplus or self.will_close or self.status == 101)

    def read1(self, n: int = -1) -> bytes:
        """The next bytes of the body, still packed; none at its end, or where it broke off."""
        while self._at >= len(self._unread) and not (self.framing.ended or self._hung_up):
            self._unread, self._at = self._receive(), 0
        piece = self._unread[self._at : None if n < 0 else self._at + n]
        self._at += len(piece)
        return piece

    def _receive(self) -> bytes:
        try:
            if data := self.fp.read1(_PIECE):
                return self.framing.feed(data)
            self.framing.close()
        except (ConnectionResetError, ssl.SSLEOFError):
            pass
        self._hung_up = True
        return b""
