"""Cookies, as a browser keeps them: RFC 6265bis, with Chromium's limits.

`http.cookiejar` follows Netscape's rules, knows no public suffixes or prefixes, and cannot say what has changed.
Names and values are held as the Latin-1 reading of their bytes, like the headers that they come from.
"""

import re
import threading
import time
from calendar import timegm
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from email.utils import parsedate

from trawl.values import urls
from trawl.values.names import is_address, registrable_domain

MAX_COOKIE_LENGTH = 4096  # of the name and the value
MAX_ATTRIBUTE_LENGTH = 1024
MAX_COOKIES = 180  # for one domain; the oldest makes way, but what looks like a session goes last
MAX_LIFE = 400 * 86_400
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]").search
_SECONDS = re.compile(r"[+-]?[0-9]+").fullmatch
_IS_LOOPBACK = re.compile(r"(?:.*\.)?localhost|127(?:\.\d+){3}|\[::1\]").fullmatch
_ATTRIBUTES = re.compile(
    r";[ \t]*+(secure|httponly|samesite|domain|path|max-age|expires)[ \t]*+"
    rf"(?:=([^;]{{0,{MAX_ATTRIBUTE_LENGTH}}}+))?(?![^;])",
    re.IGNORECASE | re.ASCII,
).findall
# Proxies join cookies with commas, and a comma also stands in a date.
_POSSIBLE_VALUES = re.compile(r'(?:^[^=;]*=|^|,\s*[^\s=;,]{1,256}=)\s*("[^"]*"[^\s;,]*|[^;]*)').finditer

Key = tuple[str, str, bool]  # within a domain


@dataclass(frozen=True, slots=True)
class Cookie:
    name: str
    value: str = field(repr=False)
    domain: str
    path: str = "/"
    host_only: bool = True  # it is not for the hosts below `domain`
    secure: bool = False
    http_only: bool = False
    expires: float | None = None  # in seconds since 1970; None lasts as long as the jar
    created: float = field(default_factory=time.time, compare=False)

    @property
    def key(self) -> Key:
        return self.name, self.path, self.host_only

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    def goes_to(self, host: str, path: str, *, secure: bool) -> bool:
        """Whether it is sent with a request, given that the host is at or below its domain."""
        within = path == self.path or path.startswith(self.path.removesuffix("/") + "/")
        return within and (host == self.domain or not self.host_only) and (secure or not self.secure)


def set_by(url: str, headers: Sequence[Sequence[str]]) -> list[Cookie]:
    """The cookies that a browser takes from a response. One that is already expired deletes its namesake."""
    lines = [value for name, value in headers if name.lower() == "set-cookie"]
    date = next((value for name, value in headers if name.lower() == "date"), "") if lines else ""
    return [cookie for line in lines if (cookie := parse(line, url, date))]


def name_and_value(line: str) -> tuple[str, str]:
    """The cookie in a Set-Cookie line. One without `=` is a value with no name."""
    name, equals, value = line.partition(";")[0].partition("=")
    return (name.strip(" \t"), value.strip(" \t")) if equals else ("", name.strip(" \t"))


def attributes_of(line: str) -> dict[str, str]:
    """The attributes of a Set-Cookie line that a browser heeds, by their names in lower case. The last stands."""
    return {name.lower(): text.strip(" \t") for name, text in _ATTRIBUTES(line)}


def value_spans(line: str) -> list[tuple[int, int]]:
    """Where a Set-Cookie line must be masked: its value, also past a quoted `;`, and those of cookies joined to it."""
    return [match.span(1) for match in _POSSIBLE_VALUES(line) if match[1]]


def parse(line: str, url: str, date: str = "") -> Cookie | None:
    """Read a Set-Cookie line; None if a browser refuses it. `date` is the server's, whose clock may be wrong."""
    name, value = name_and_value(line)
    if not 0 < len(name) + len(value) <= MAX_COOKIE_LENGTH or _CONTROL(line):
        return None
    given = attributes_of(line)
    host, secure = urls.hostname_of(url), "secure" in given
    domain, path = given.get("domain", "").lower().removeprefix("."), given.get("path", "")
    if domain and domain != host and (domain not in _domains_of(host) or len(domain) < len(registrable_domain(host))):
        return None
    prefixed = (name or value).lower()
    needs_secure = given.get("samesite", "").lower() == "none" or prefixed.startswith(("__secure-", "__host-"))
    if (secure and not is_secure(url)) or (needs_secure and not secure):
        return None
    if prefixed.startswith("__host-") and (domain or path != "/"):
        return None
    path = path if path.startswith("/") else _path_of(url).rpartition("/")[0] or "/"
    # A host that is itself a public suffix, such as github.io, may not speak for those below it.
    host_only = not domain or is_address(host) or (domain == host and registrable_domain(f"a.{host}") == f"a.{host}")
    return Cookie(name, value, domain or host, path, host_only, secure, "httponly" in given, _expiry(given, date))


def to_header(cookies: Iterable[Cookie]) -> str:
    ordered = sorted(cookies, key=lambda cookie: (-len(cookie.path), cookie.created))
    return "; ".join(f"{each.name}={each.value}" if each.name else each.value for each in ordered)


class CookieJar:
    """Cookies in memory. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._by_domain: dict[str, dict[Key, Cookie]] = {}

    def for_url(self, url: str) -> list[Cookie]:
        """The cookies that go with a request."""
        host = urls.hostname_of(url)
        if not (cookies := self.for_host(host)):
            return cookies
        path, secure = _path_of(url), is_secure(url)
        return [cookie for cookie in cookies if cookie.goes_to(host, path, secure=secure)]

    def for_host(self, host: str) -> list[Cookie]:
        """The cookies of a host and of the domains above it, whatever their paths."""
        with self._lock:
            held = self._held(_domains_of(host))
            return [cookie for cookies in held for cookie in cookies.values() if not cookie.is_expired]

    def put(self, cookie: Cookie) -> None:
        with self._lock:
            [cookies] = self._held([cookie.domain])
            old = cookies.pop(cookie.key, None)
            if not cookie.is_expired:
                cookies[cookie.key] = (
                    replace(cookie, created=old.created) if old and old.value == cookie.value else cookie
                )
            if cookies.get(cookie.key) != old:
                self._changed(cookie.domain, cookie.key)
            while len(cookies) > MAX_COOKIES:
                others = (each for each in cookies.values() if each.key != cookie.key)
                least = min(
                    others, key=lambda each: (not each.is_expired, each.path == "/", each.http_only, each.created)
                )
                self._changed(cookie.domain, cookies.pop(least.key).key)

    def _held(self, domains: list[str]) -> list[dict[Key, Cookie]]:
        return [self._by_domain.setdefault(domain, {}) for domain in domains]

    def _changed(self, domain: str, key: Key) -> None:
        """Tell a subclass that a cookie has been set to something new, or removed."""


class ChainCookies:
    """The cookies of one chain of redirects, over those of a jar that it may share with others.

    Its own come first, so that it gets back what it was given, whatever other chains are given meanwhile.
    """

    def __init__(self, shared: CookieJar | None = None) -> None:
        self._jars = [shared, CookieJar()] if shared else [CookieJar()]
        self._sent: list[tuple[str, str]] = []

    def send(self, url: str) -> str:
        """The Cookie header for a request that is now made."""
        self._sent.append((url, header := self.header(url)))
        return header

    def times_sent(self, url: str) -> int:
        """How often this chain has asked for a URL with the cookies that it would send now."""
        return self._sent.count((url, self.header(url)))

    def header(self, url: str) -> str:
        return to_header({(each.domain, each.key): each for jar in self._jars for each in jar.for_url(url)}.values())

    def receive(self, url: str, headers: Sequence[Sequence[str]]) -> None:
        for cookie in set_by(url, headers):
            for jar in self._jars:
                jar.put(cookie)


def _domains_of(host: str) -> list[str]:
    labels = [host] if is_address(host) else host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def _path_of(url: str) -> str:
    return urls.target_of(url).partition("?")[0]


def is_secure(url: str) -> bool:
    """Whether a browser treats it as it does HTTPS."""
    return url.startswith("https:") or bool(_IS_LOOPBACK(urls.hostname_of(url)))


def _expiry(attributes: dict[str, str], date: str) -> float | None:
    now = int(time.time())
    if _SECONDS(attributes.get("max-age", "")):
        return now + max(0.0, min(float(attributes["max-age"]), MAX_LIFE))
    if (moment := _moment(attributes.get("expires", ""))) is None:
        return None
    return now + min(moment - (_moment(date) or now), MAX_LIFE)


def _moment(text: str) -> float | None:
    try:
        parts = parsedate(text.strip('"'))  # it takes every form in use; as in a browser, the zone is disregarded
        return timegm(parts) if parts else None
    except (ValueError, OverflowError):
        return None
