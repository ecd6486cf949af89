"""A tolerant reader of HTTP/1 response heads that loses no line."""

import re
from dataclasses import dataclass, field

from trawl.core.net.failures import Failure, Stage
from trawl.core.outcomes import Outcome
from trawl.core.records.census import FinalHead

MAX_HEAD_BYTES = 256 * 1024
# Browsers skip blank lines and up to four stray bytes; Shoutcast servers say ICY.
_START = re.compile(rb"[\s\0]*+.{0,4}?(HTTP|ICY )", re.IGNORECASE | re.DOTALL).match
_UNDECIDED = re.compile(rb"[\s\0]*+.{0,7}", re.DOTALL).fullmatch
# Browsers also take a status of any length, and one with no space before it.
_STATUS = re.compile(
    rb"(?:(?:HTTP(?:/[\d.]*)?|ICY)[ \t]+|HTTP/\d\.\d(?=\d{3}\b))(\d{1,9})(?!\d)[ \t]*([^\r\n]*)", re.IGNORECASE
).match
_END = re.compile(rb"\n\r{0,2}\n").search
_LINE_END = re.compile(r"\r{0,2}\n").split


@dataclass(slots=True)
class Head:
    status: int
    reason: str = ""
    headers: list[list[str]] = field(default_factory=list)
    malformed: list[str] = field(default_factory=list)  # lines without a colon
    latin1: list[str] = field(default_factory=list)  # the texts that were not UTF-8, as "headers.3.1"
    interim: list["Head"] = field(default_factory=list)  # 1xx heads that came first
    unterminated: bool = False

    @property
    def lines(self) -> int:
        return 1 + len(self.headers) + len(self.malformed) + sum(head.lines for head in self.interim)

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key.strip().lower() == name]

    def original(self, name: str) -> list[bytes]:
        """The values of a header as they were sent."""
        latin1 = set(self.latin1)
        return [
            value.encode("latin-1" if f"headers.{place}.1" in latin1 else "utf-8")
            for place, (key, value) in enumerate(self.headers)
            if key.strip().lower() == name
        ]

    def to_document(self) -> FinalHead:
        document: FinalHead = {"status": self.status, "reason": self.reason, "headers": self.headers}
        if self.malformed:
            document["malformed"] = self.malformed
        if self.latin1:
            document["latin1"] = self.latin1
        if self.interim:
            document["interim"] = [head.to_document() for head in self.interim]
        return document


class HeadReader:
    """Takes a response in pieces of any size, up to the end of its final head."""

    __slots__ = ("_buffer", "_interim", "_searched", "_spent")

    def __init__(self) -> None:
        self._buffer = b""
        self._searched = 0
        self._spent = 0
        self._interim: list[Head] = []

    @property
    def began(self) -> bool:
        return bool(self._buffer or self._spent)

    @property
    def rest(self) -> bytes:
        """What came after the final head."""
        return self._buffer

    def feed(self, data: bytes) -> Head | None:
        """The final head once it is whole. Raises Failure for what can never become one."""
        self._buffer += data
        while (head := self._next()) is not None:
            if not 100 <= head.status < 200 or head.status == 101:
                head.interim = self._interim
                return head
            self._interim.append(head)
        self._check_size(len(self._buffer))
        return None

    def close(self) -> Head:
        """Note that the server hung up, and return the head. One that only lacks its blank line still counts."""
        if b"\n" not in self._buffer and b"\r\r" in self._buffer:  # lines ended by CR alone
            self._buffer, self._searched = self._buffer.replace(b"\r", b"\n"), 0
            if head := self.feed(b""):
                return head
        if self._buffer.endswith(b"\n") and (head := self.feed(b"\n")):
            head.unterminated = True
            return head
        rest = self._buffer.strip()
        if rest and not _START(rest) and not b"HTTP".startswith(rest.upper()):
            raise _not_http(rest)
        if self.began:
            raise Failure(Outcome.RESET, Stage.RESPONSE, "the connection closed in the middle of the head")
        raise Failure(Outcome.RESET, Stage.REQUEST, "the connection closed without an answer")

    def _next(self) -> Head | None:
        buffer = self._buffer
        found = _START(buffer)
        if not found:
            if _UNDECIDED(buffer):
                return None
            raise _not_http(buffer)
        start = found.start(1)
        end = _END(buffer, max(start, self._searched))
        status = _STATUS(buffer, start)
        if not status and buffer.find(b"\n", start) >= 0:
            raise _not_http(buffer[start:])
        if not end or not status:
            self._searched = max(0, len(buffer) - 3)
            return None
        self._check_size(end.end())
        self._spent += end.end()
        self._buffer, self._searched = buffer[end.end() :], 0
        return _parse(int(status[1]), buffer[status.start(2) : end.start() + 1])

    def _check_size(self, more: int) -> None:
        if self._spent + more > MAX_HEAD_BYTES:
            raise Failure(Outcome.TOO_LARGE, Stage.RESPONSE, f"the head is over {MAX_HEAD_BYTES // 1024} KiB")


def _not_http(data: bytes) -> Failure:
    sample = data.lstrip()[:60].splitlines()[0].decode("latin-1")
    return Failure(Outcome.NOT_HTTP, Stage.RESPONSE, f"the answer is not HTTP: {sample!a}")


def _parse(status: int, block: bytes) -> Head:
    """Read a head. `block` runs from the reason phrase to the end of the last line."""
    text = block.decode("latin-1")
    regular = text.count("\r\n") == text.count("\n") == text.count("\r")
    reason, *lines, _ = text.split("\r\n") if regular else _LINE_END(text)
    head = Head(status, reason.rstrip(" \t"))
    headers = head.headers
    last: list[str] | None = None
    for line in lines:
        if last and line[:1] in " \t":
            last[1] = " ".join(filter(None, (last[1], line.strip(" \t"))))
            continue
        name, colon, value = line.partition(":")
        if colon:
            last = [name.lstrip(" \t"), value.strip(" \t")]
            headers.append(last)
        else:
            last = None
            head.malformed.append(line)
    if not text.isascii():
        _prefer_utf8(head)
    return head


def _prefer_utf8(head: Head) -> None:
    def decoded(text: str, path: str) -> str:
        try:
            return text.encode("latin-1").decode()
        except UnicodeDecodeError:
            head.latin1.append(path)
            return text

    head.reason = decoded(head.reason, "reason")
    for place, pair in enumerate(head.headers):
        pair[:] = [decoded(text, f"headers.{place}.{part}") for part, text in enumerate(pair)]
    head.malformed = [decoded(line, f"malformed.{place}") for place, line in enumerate(head.malformed)]
