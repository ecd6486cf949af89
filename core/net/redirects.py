"""Where a redirect leads, and the cookies that go with it."""

import re
import warnings
from email.message import Message
from http.cookiejar import CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any
from urllib.request import Request

from core.net.heads import Head
from core.net.targets import Target
from core.net.urls import as_sent

MAX_REDIRECTS = 20  # by the Fetch standard
_MAX_COOKIE_LENGTH = 4096
_MAX_COOKIES = 100
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]").search


def location(head: Head) -> str | None:
    """The first Location of a 3xx."""
    values = head.original("location") if 300 <= head.status < 400 else []
    return as_sent(values[0]) if values else None


class Cookies:
    """The cookies of one chain of redirects. Parsing is slow, so it waits until a request could carry them."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, bytes], bytes] = {}  # by the host that set it, and its name
        self._unread: list[tuple[Target, bytes]] = []
        self._jar: CookieJar | None = None

    @property
    def state(self) -> int:
        """Differs whenever a cookie has been set to something new."""
        return hash(frozenset(self._latest.items()))

    def take(self, source: Target, head: Head) -> None:
        values = head.original("set-cookie")[:_MAX_COOKIES]
        pairs = (value.partition(b";")[0].partition(b"=") for value in values)
        self._latest |= {(source.host, name.strip()): content for name, _, content in pairs}
        self._unread += [
            (source, value) for value in values if len(value) <= _MAX_COOKIE_LENGTH and not _CONTROL(value)
        ]

    def header(self, target: Target) -> str:
        unread, self._unread = self._unread, []
        for source, value in unread:
            if source.host == target.host or b"domain" in value.lower():
                self._read(source, value)
            else:
                self._unread.append((source, value))
        if not self._jar:
            return ""
        request = Request(target.url)
        self._jar.add_cookie_header(request)
        return request.get_header("Cookie", "")

    def _read(self, source: Target, value: bytes) -> None:
        if self._jar is None:
            self._jar = CookieJar(DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain))
        message = Message()
        message["Set-Cookie"] = value.decode("latin-1")
        response: Any = SimpleNamespace(info=lambda: message)
        with warnings.catch_warnings(action="ignore"):  # CookieJar warns of what it cannot parse
            self._jar.extract_cookies(response, Request(source.url))
