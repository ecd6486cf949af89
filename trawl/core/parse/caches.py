"""What a response's headers say about the cache in front of a site: what it did, and why it may keep nothing."""

import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import StrEnum
from importlib.resources import files
from typing import NamedTuple

Headers = Iterable[Sequence[str]]
MAX_SIGNAL_LENGTH = 300
MAX_TIER_LENGTH = 50
MAX_VARIED = 20
_DIALECTS = tomllib.loads(files(__package__).joinpath("caches.toml").read_text("utf-8"))
_OUTERMOST = "cf-cache-status"  # Cloudflare stands in front of other caches, and puts its header anywhere
_EDGE_FIRST = "akamai-cache-status"  # in other lists, each cache adds its word after those that it received
_POLICIES = ("cloudflare-cdn-cache-control", "cdn-cache-control", "surrogate-control", "cache-control")
_ASIDES = re.compile(r'"(?:[^"\\]|\\.)*"?|\([^)]*\)?').sub  # in which a comma or a semicolon separates nothing
_MEMBER = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|\([^)]*+\)?|[^,"(])++').findall
_CACHE_NAME = re.compile(r'\s*("[^"]*|[^;]*)').findall
_FIRST_WORD = re.compile(r"\s*([\w-]*)").findall
_PLAIN_NAME = re.compile(r"\*|[a-z0-9_.-]{1,100}").fullmatch
_NUMBER = re.compile(r"[0-9]+").fullmatch


class Cache(StrEnum):
    HIT = "hit"
    MISS = "miss"
    BYPASS = "bypass"
    UNKNOWN = "unknown"


class CacheReading(NamedTuple):
    cache: Cache
    signal: str | None = None  # the header that says so
    tier: str | None = None  # for a hit, the cache that had it


def read(headers: Headers, own: Sequence[Sequence[str]] = ()) -> CacheReading:
    """What the caches did with a response.

    A hit in any tier spared the origin. Failing that, a tier that missed counts before one that passes.

    `own` holds the user's headers, each with its word for a hit or none. Where one is sent, no other is read.
    """
    fields = _joined(headers)
    tiers = [tier for name, word in own if name in fields for tier in _tiers(name, fields[name], word)]
    if not tiers:
        # Each cache adds its header after those that it received.
        known = [name for name in reversed(fields) if name in _DIALECTS["headers"]]
        for name in sorted(known, key=lambda name: name != _OUTERMOST):
            tiers += _tiers(name, fields[name])
        age = ["", *_members(fields.get("age", ""))][-1]
        if _NUMBER(age) and age.strip("0") and all(tier.cache is Cache.BYPASS for tier in tiers):
            return CacheReading(Cache.HIT, _signal("age", fields["age"]), "Age")
    return min(tiers, key=lambda tier: list(Cache).index(tier.cache), default=CacheReading(Cache.UNKNOWN))


def causes(status: int, headers: Headers, sent: Collection[str] = ()) -> list[str]:
    """Why a shared cache may not keep this response. `sent` names the request's headers, in lower case."""
    fields = _joined(headers)
    found = [] if status in (200, 203, 204) else [f"status {status}"]
    if "set-cookie" in fields:
        found.append("Set-Cookie")
    policy = next(filter(None, (_directives(fields.get(name, "")) for name in _POLICIES)), {})
    found += [word for word in ("private", "no-store", "no-cache") if policy.get(word) == ""]
    lifetime = next((word for word in ("s-maxage", "max-age") if word in policy), None)
    if lifetime and re.fullmatch(r"0+|-[0-9]+", policy[lifetime]):
        found.append(f"{lifetime}=0")
    elif not lifetime and not found and _has_expired(fields):
        found.append("Expires in the past")
    if "*" in varies_by(fields.items()):
        found.append("Vary: *")
    return found or [f"the request's {name.title()}" for name in ("authorization", "cookie") if name in sent]


def varies_by(headers: Headers) -> list[str]:
    names = (name.strip().lower() for name in _joined(headers).get("vary", "").split(","))
    return sorted(set(filter(_PLAIN_NAME, names)))[:MAX_VARIED]


def _joined(headers: Headers) -> dict[str, str]:
    lines: dict[str, list[str]] = {}
    for name, value in headers:
        lines.setdefault(name.lower(), []).append(value.strip())
    return {name: ", ".join(values) for name, values in lines.items()}


def _members(value: str) -> list[str]:
    return [member.strip() for member in _ASIDES('""', value.lower()).split(",") if member.strip()]


def _signal(name: str, value: str) -> str:
    return f"{name}: {value}"[:MAX_SIGNAL_LENGTH]


def _tiers(name: str, value: str, word: str = "") -> list[CacheReading]:
    """What each cache that wrote into a header did, the one nearest the client first."""
    label, dialect = _DIALECTS["headers"].get(name, (name, "general"))
    if word:
        is_hit = re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", value, re.IGNORECASE)
        verdicts = [(Cache.HIT if is_hit else Cache.MISS, label)]
    else:
        members = [(cache, each) for each in _MEMBER(value) if (cache := _verdict(dialect, each))]
        verdicts = [
            (cache, _tier(label, dialect, member, place, len(members)))
            for place, (cache, member) in enumerate(members if name == _EDGE_FIRST else reversed(members))
        ]
    return [CacheReading(cache, _signal(name, value), tier if cache is Cache.HIT else None) for cache, tier in verdicts]


def _tier(label: str, dialect: str, member: str, place: int, among: int) -> str:
    if dialect == "rfc9211":
        return _CACHE_NAME(member)[0].strip(' "')[:MAX_TIER_LENGTH] or label
    return label if among == 1 else f"{label} {'shield' if place else 'edge'}"


def _verdict(dialect: str, member: str) -> Cache | None:
    member = _ASIDES('""', member.lower()).strip()
    if dialect == "rfc9211":
        return _by_rfc_9211(member)
    if dialect == "ids":
        ids = member.split()
        return {1: Cache.MISS, 2: Cache.HIT}.get(len(ids)) if all(map(_NUMBER, ids)) else None
    if dialect == "last":
        dialect, member = "general", member.rpartition(" ")[2]
    word = _FIRST_WORD(member)[0]
    return next((Cache(cache) for cache, words in _DIALECTS["words"][dialect].items() if word in words), None)


def _by_rfc_9211(member: str) -> Cache | None:
    pairs = (part.strip().partition("=") for part in member.split(";")[1:])
    parameters = {name: value for name, _, value in pairs}
    if "fwd" in parameters:
        return Cache.BYPASS if parameters["fwd"] in ("bypass", "method") else Cache.MISS
    return Cache.HIT if parameters.get("hit") in ("", "?1") else None


def _directives(value: str) -> dict[str, str]:
    """The directives that bear on storing: a Surrogate-Control may be about something else altogether."""
    pairs = (member.partition("=") for member in _members(re.sub(r'="([0-9]+)"', r"=\1", value)))
    wanted = ("public", "private", "no-store", "no-cache", "max-age", "s-maxage")
    return {name.strip(): argument.strip() for name, _, argument in pairs if name.strip() in wanted}


def _has_expired(fields: dict[str, str]) -> bool:
    if fields.get("expires") in ("0", "-1"):
        return True
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        return parsedate_to_datetime(fields["expires"]) <= parsedate_to_datetime(fields["date"])
    return False
