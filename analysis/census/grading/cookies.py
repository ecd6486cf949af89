"""Finds the cookies that a visit leaves, and applies Observatory's cookie test."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from trawl.analysis import lexicon
from trawl.values.cookies import attributes_of, name_and_value

_RULES = lexicon.table("policies")["cookies"]
_SESSION, _ANTI_CSRF = re.compile(_RULES["session"]).search, re.compile(_RULES["anti_csrf"]).search
_NO_AGE, _LAST_CENTURY = re.compile(r"\s*(?:-\d+|0+)\s*").fullmatch, re.compile(r"[ -]19\d\d ").search
_WORST_FIRST = (
    "cookies-session-without-secure-flag",
    "cookies-session-without-httponly-flag",
    "cookies-anticsrf-without-samesite-flag",
    "cookies-samesite-flag-invalid",
    "cookies-session-without-secure-flag-but-protected-by-hsts",
    "cookies-without-secure-flag",
    "cookies-without-secure-flag-but-protected-by-hsts",
    "cookies-secure-with-httponly-sessions",
    "cookies-secure-with-httponly-sessions-and-samesite",
)


class CookieFlags(NamedTuple):
    name: str
    secure: bool
    http_only: bool
    same_site: str | None  # in lower case, whether valid or not

    @property
    def has_valid_same_site(self) -> bool:
        return self.same_site in ("lax", "strict") or (self.same_site == "none" and self.secure)


@lru_cache(maxsize=2)  # a record's grade and its verdicts both ask
def cookies_of(lines: tuple[str, ...]) -> tuple[CookieFlags, ...]:
    """The cookies that these lines leave in a browser: a later line replaces or deletes an earlier one."""
    jar: dict[tuple[str, str, str | None], CookieFlags] = {}
    for line in lines:
        if not (name := name_and_value(line)[0]):
            continue
        attributes = attributes_of(line)
        key = name, attributes.get("domain", "").lower(), attributes.get("path")
        if _deletes(attributes):
            jar.pop(key, None)
        else:
            same_site = attributes.get("samesite")
            jar[key] = CookieFlags(
                name, "secure" in attributes, "httponly" in attributes, same_site and same_site.lower()
            )
    return tuple(jar.values())


def _deletes(attributes: dict[str, str]) -> bool:
    """Decided without a clock, so that a record's grade never changes."""
    if "max-age" in attributes:
        return bool(_NO_AGE(attributes["max-age"]))
    return "expires" in attributes and bool(_LAST_CENTURY(attributes["expires"]))


def cookies_result(lines: Iterable[str], has_hsts: bool) -> str:
    """The result of the worst cookie."""
    results = [_result(cookie, has_hsts) for cookie in cookies_of(tuple(lines)) if cookie.name not in _RULES["exempt"]]
    return min(results, key=_WORST_FIRST.index) if results else "cookies-not-found"


def _result(cookie: CookieFlags, has_hsts: bool) -> str:
    name = cookie.name.lower()
    session = _SESSION(name)
    if session and not cookie.secure and not has_hsts:
        return "cookies-session-without-secure-flag"
    if session and not cookie.http_only:
        return "cookies-session-without-httponly-flag"
    if cookie.same_site not in ("lax", "strict", "none") and _ANTI_CSRF(name):
        return "cookies-anticsrf-without-samesite-flag"
    if cookie.same_site is not None and not cookie.has_valid_same_site:
        return "cookies-samesite-flag-invalid"
    if not cookie.secure:
        if session:
            return "cookies-session-without-secure-flag-but-protected-by-hsts"
        return "cookies-without-secure-flag-but-protected-by-hsts" if has_hsts else "cookies-without-secure-flag"
    if cookie.same_site is None:
        return "cookies-secure-with-httponly-sessions"
    return "cookies-secure-with-httponly-sessions-and-samesite"
