"""The requests that a census sends, and where the user's own headers go."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from core.jobs.census import CensusOptions
from core.net.browser_headers import browser_headers, navigation_headers
from core.net.credentials import may_receive_credentials
from core.net.targets import Target

MASK = "********"
FOREIGN_ORIGIN = "https://cors-check.invalid"  # no site can have a reason to trust it
MIN_SECRET_LENGTH = 6
# What these hold is no secret, and how a site echoes it may be the very thing that a census is for.
_HARMLESS = re.compile(
    r"accept|sec-|if-|(user-agent|origin|referer|host|cache-control|pragma|connection|range|upgrade|x-requested-with)$"
).match
_NOT_THE_SITES_WORDS = frozenset({"outcome", "ip", "tls", "cname"})


class Messages:
    def __init__(self, options: CensusOptions) -> None:
        self._options = options
        self._usual = {secure: _lines(_usual_headers(options.agent, secure).items()) for secure in (False, True)}
        self._secrets = _secrets(options.headers)

    def after_method(self, target: Target, cookie: str, home: Target | None) -> bytes:
        """A request, less its first word. --header is added if the target is on the host and port of `home`."""
        secure = target.scheme == "https"
        if self._options.headers and home and self._is_at(home, target):
            usual = {"Host": target.authority, **_usual_headers(self._options.agent, secure)}
            merged = {name.lower(): (name, value) for name, value in (*usual.items(), *self._options.headers)}
            given = merged.pop("cookie", ("", ""))[1].encode()
            cookies = _with_cookies(given, cookie.encode("latin-1"))
            start = f" {target.path} HTTP/1.1\r\n".encode() + _lines(merged.values())
            return start + (b"Cookie: %b\r\n\r\n" % cookies if cookies else b"\r\n")
        start = f" {target.path} HTTP/1.1\r\nHost: {target.authority}\r\n".encode() + self._usual[secure]
        return start + (f"Cookie: {cookie}\r\n\r\n".encode("latin-1") if cookie else b"\r\n")

    def from_foreign_origin(self, target: Target) -> bytes:
        """The whole request of --check-cors."""
        return b"GET" + self.after_method(target, "", None)[:-2] + _lines([("Origin", FOREIGN_ORIGIN)]) + b"\r\n"

    def without_echoes(self, record: dict[str, Any], target: Target) -> dict[str, Any]:
        """The record, with the values of --header masked wherever the site has repeated them."""
        secrets = [secret for secret in self._secrets if secret not in target.url]

        def mask(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: each if key in _NOT_THE_SITES_WORDS else mask(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(mask, value))
            for secret in secrets if isinstance(value, str) else ():
                value = value.replace(secret, MASK)
            return value

        return mask(record) if secrets else record

    def _is_at(self, home: Target, target: Target) -> bool:
        ports = {"https": self._options.https_port, "http": self._options.http_port}
        old, new = (each._replace(port=each.port or ports[each.scheme or "https"]).url for each in (home, target))
        return home.host == target.host and may_receive_credentials(new, [old])


def _usual_headers(agent: str, secure: bool) -> dict[str, str]:
    return browser_headers(agent, secure=secure) | navigation_headers(secure=secure) | {"Connection": "close"}


def _lines(headers: Iterable[tuple[str, str]]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in headers).encode()


def _with_cookies(given: bytes, from_chain: bytes) -> bytes:
    """A cookie that the user gave stands."""
    names = {pair.partition(b"=")[0].strip() for pair in given.split(b";")}
    others = (pair for pair in from_chain.split(b"; ") if pair.partition(b"=")[0] not in names)
    return b"; ".join(filter(None, (given, *others)))


def _secrets(headers: Iterable[list[str]]) -> list[str]:
    """Each value that may be a secret, with its parts and their spelling in a URL. The longest come first."""
    found: set[str] = set()
    for name, value in headers:
        if name.lower() == "cookie":
            found.update(pair.partition("=")[2].strip(' "') for pair in value.split(";"))
        elif name.lower().endswith("authorization"):
            found.add(value.split(" ", 1)[-1].strip())
        elif not _HARMLESS(name.lower()):
            found.update((value, *value.split(", ")))
    long_enough = [secret for secret in found if len(secret) >= MIN_SECRET_LENGTH]
    return sorted({form for each in long_enough for form in (each, quote(each, safe=""))}, key=len, reverse=True)
