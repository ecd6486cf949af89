"""Makes http.client read a response head as a browser does.

Left alone, it takes a `103 Early Hints` for the answer, and drops every header after a line that it cannot parse.
"""

import re
from http.client import HTTPResponse
from io import BufferedIOBase

_INTERIM = re.compile(rb"HTTP/\S+ +1(?!01)\d\d\b").match
_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*(:.*)", re.DOTALL).match
_ENDS = (b"\r\n", b"\n", b"")


class _Head:
    """The lines of the final head that can be parsed."""

    def __init__(self, source: BufferedIOBase) -> None:
        self._source = source
        self._begun = False
        self._kept = False  # the last field, and so any line that is folded onto it
        self.close = source.close

    def readline(self, limit: int) -> bytes:
        line = self._source.readline(limit)
        if not self._begun:
            self._begun = True
            while _INTERIM(line):
                while self._source.readline(limit) not in _ENDS:
                    pass
                line = self._source.readline(limit)
            return line
        while line not in _ENDS and len(line) < limit:
            if line[0] not in b" \t":
                field = _FIELD(line)
                self._kept = bool(field)
                line = field[1] + field[2] if field else line
            if self._kept:
                return line.rstrip(b"\r\n").replace(b"\r", b" ") + b"\r\n"
            line = self._source.readline(limit)
        return line


class LenientResponse(HTTPResponse):
    def begin(self) -> None:
        source = self.fp
        self.fp = _Head(source)  # type: ignore[assignment]
        try:
            super().begin()
        finally:
            if self.fp is not None:  # None once it has been closed
                self.fp = source
