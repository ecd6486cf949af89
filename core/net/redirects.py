"""Where a redirect leads, and the cookies that go with it."""

import re
import warnings
from email.message import Message
from http.cookiejar import CookieJar
from typing import NamedTuple
from urllib.parse import quote_from_bytes
from urllib.request import Request

import ada_url

from core.net.heads import Head

MOST_REDIRECTS = 10
LONGEST_URL = 16 * 1024
_LONGEST_COOKIE = 4096
_MOST_COOKIES = 100
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]").search
_PRINTABLE = bytes(range(0x20, 0x7F))


class Target(NamedTuple):
    secure: bool
    host: str
    port: int | None = None  # None for the scheme's own
    path: str = "/"

    @property
    def authority(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}{self.path}"


def to_target(url: str, base: str | None = None) -> Target:
    """Raises ValueError, with the reason, for what a census cannot request."""
    try:
        parsed = ada_url.URL(url, base=base)
    except ValueError:
        raise ValueError("it is not a valid URL") from None
    if parsed.protocol not in ("http:", "https:"):
        raise ValueError("it is not an HTTP URL")
    path = parsed.pathname + parsed.search
    if len(path) > LONGEST_URL:
        raise ValueError("it is too long")
    return Target(parsed.protocol == "https:", parsed.hostname, int(parsed.port) if parsed.port else None, path)


def location(head: Head) -> str | None:
    """The first Location of a 3xx. Bytes that are not UTF-8 are sent back as they came."""
    values = head.original("location") if 300 <= head.status < 400 else []
    if not values:
        return None
    try:
        return values[0].decode()
    except UnicodeDecodeError:
        return quote_from_bytes(values[0], _PRINTABLE)


class Cookies:
    """The cookies of one chain of redirects."""

    def __init__(self) -> None:
        self._jar = CookieJar()
        self._message = Message()

    def info(self) -> Message:
        """Makes this a response, as far as CookieJar is concerned."""
        return self._message

    def take(self, source: Target, head: Head) -> None:
        self._message = Message()
        for value in head.original("set-cookie")[:_MOST_COOKIES]:
            if len(value) <= _LONGEST_COOKIE and not _CONTROL(value):
                self._message["Set-Cookie"] = value.decode("latin-1")
        if self._message:
            with warnings.catch_warnings(action="ignore"):  # CookieJar warns of what it cannot parse
                self._jar.extract_cookies(self, Request(source.url))  # type: ignore[arg-type]

    def header(self, target: Target) -> str:
        if not self._jar:
            return ""
        request = Request(target.url)
        self._jar.add_cookie_header(request)
        return request.get_header("Cookie", "")

    def names(self) -> frozenset[str]:
        return frozenset(cookie.name for cookie in self._jar)
