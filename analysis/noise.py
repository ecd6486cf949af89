"""Tells a change in a header or a URL from noise: nonces, ids, dates, counters, cache states and edge nodes.

A header's name gives it a class, and its class says what counts of a value. The patterns are in data/changes.toml.
"""

import re
from collections.abc import Sequence
from enum import StrEnum

from trawl.analysis import lexicon
from trawl.analysis.masking import MASK
from trawl.analysis.memo import memoized

NOISE = "#"
MAX_READ = 8192  # characters of a value that are searched for noise; the rest counts as it is
ROUND = 60  # seconds. A lifetime that is no multiple of it, and over it, may be counting down


class HeaderClass(StrEnum):
    FLEETING = "fleeting"
    SETTING = "setting"
    SOFTWARE = "software"
    OPAQUE = "opaque"
    OTHER = "other"


_DATES, _RANDOM, _CACHE_STATES, _VERSION, _BARE_VERSION = (
    lexicon.pattern(f"changes.values.{name}") for name in ("dates", "random", "cache_states", "version", "bare_version")
)
_COOKIE_IDS = lexicon.pattern("changes.values.cookie_ids")
_NONCE = re.compile(r"'(nonce|sha256|sha384|sha512)-[^'\s]*'", re.IGNORECASE)
_QUERY = re.compile(r"(?<=[?&;])([\w.\[\]-]{1,60})=[^&\s;,\"'<>]*")
_URL = re.compile(r"(?:https?:)?//[^\s,\"'<>]+|(?<=<)[^\s<>]+(?=>)|(?<!\S)/[^\s,\"'<>]*")
_HOST = re.compile(r"(?:[a-z]+:)?//[^/?#]*|").match
_PATH = re.compile(r"([^?;]*)(.*)", re.DOTALL).match
_NODE = re.compile(r"(?<=//www)-?\d+(?=\.)")
_RUN = re.compile(r"[A-Za-z\d+_%-]{7,}+=*+(?![A-Za-z\d])|[A-Za-z\d+_%-]{7,}+")
_CHUNK = re.compile(r"(?:https?:)?//[^\s,\"'<>]+|[^\s,;=:|()\[\]{}\"']+")
_SERIAL = re.compile(r"(?<=[/._-])\d{6,}+(?![A-Za-z])|(?<!\w)\d{6,}+(?=\.[a-z])")  # in a path or a host; not a setting
_BASE64 = re.compile(r"(?<![\w+/.-])[\w+/-]{16,}+=*+(?![\w.])", re.ASCII)
_WORD = re.compile(r"[\w+/-]{16,}+(?![.\w])|[A-Za-z\d]+", re.ASCII)
_NUMBER = re.compile(r"-?\d{1,18}")
_COUNTER = re.compile(r"\(\d+\)|(?<![\w.])(?:\d{1,3}(?:[, ]\d{3})+|\d{2,})(?!\w|\.\d)")
_MEMBERS = re.compile(r"[^,;]+")
_has_digit = re.compile(r"\d").search


def _class_of(name: str) -> HeaderClass:
    named = (each for each in HeaderClass if each is not HeaderClass.OTHER)
    return next(
        (each for each in named if lexicon.pattern(f"changes.headers.{each}").search(name[:200])), HeaderClass.OTHER
    )


class_of = memoized(_class_of, 20_000_000)  # of a name in lower case


def is_same(name: str, before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether two answers' lines of one header differ only by noise, case, order and repeats. Either may be empty."""
    kind = class_of(name)
    if before == after or kind is HeaderClass.FLEETING:
        return True
    if not (before and after):
        return False
    old, new = ", ".join(before), ", ".join(after)
    if kind is HeaderClass.OPAQUE or MASK in old or MASK in new:
        return True
    if name.endswith("control"):
        return _has_same_lifetimes(old, new)
    return _members(steady(kind, old)) == _members(steady(kind, new)) or _differs_by_ids(kind, old, new)


def steady(kind: HeaderClass, value: str) -> str:
    """What counts of a value, in lower case."""
    text = _DATES.sub(NOISE, without_nonces(value[:MAX_READ]))
    if kind is HeaderClass.SETTING:
        text = _without_ids(_URL.sub(lambda found: steady_url(found[0]), text))
    else:
        text = _words(text, is_software=kind is HeaderClass.SOFTWARE)
    return (text + without_nonces(value[MAX_READ:])).lower()


def without_nonces(value: str) -> str:
    """A policy without its nonces and hashes. The hashes follow the page's inline scripts, which often hold a token."""
    return _NONCE.sub(r"'\1'", value) if "'nonce-" in value or "'sha" in value else value


def steady_url(url: str) -> str:
    """A URL without the values of its query, the ids and dates in its path, and the number in `www2.`."""
    url = url[:MAX_READ].partition("#")[0]
    host = _HOST(url)[0]  # type: ignore[index]
    return _NODE.sub("", host) + _without_ids(_DATES.sub(NOISE, _QUERY.sub(r"\1", url[len(host) :])))


def without_session(url: str) -> str:
    """A URL without the ids and timestamps in its query. Those in its path may name the page."""
    path, query = _PATH(url).groups()  # type: ignore[union-attr]
    return path + _without_ids(query)


def steady_title(title: str) -> str:
    """A title without dates, ids and counters."""
    return " ".join(_COUNTER.sub(NOISE, _without_ids(_DATES.sub(NOISE, title))).split())


def cookie_name(name: str) -> str:
    return _COOKIE_IDS.sub(NOISE, _without_ids(name[:MAX_READ]))


def _without_ids(text: str) -> str:
    return _RUN.sub(lambda run: NOISE if _RANDOM.search(run[0]) else run[0], _SERIAL.sub(NOISE, text))


def _words(text: str, *, is_software: bool) -> str:
    """The words, URLs and versions of a value. Beside an id or a cache's state, short codes are noise too."""
    text = _BASE64.sub(lambda run: NOISE if _RANDOM.search(run[0]) and not _VERSION.fullmatch(run[0]) else run[0], text)
    kept = [_chunk(each, is_software) for each in _CHUNK.findall(text)]
    if NOISE in kept and not is_software:
        kept = [each for each in kept if len(each) > 3 and not each.isupper() and "_" not in each]
    return ",".join(each for each in kept if each != NOISE) or NOISE


def _chunk(chunk: str, is_software: bool) -> str:
    if "//" in chunk[:8]:
        return steady_url(chunk)
    if _VERSION.fullmatch(chunk) or (is_software and _BARE_VERSION.fullmatch(chunk)):
        return chunk
    if is_software and chunk[:-1].isalpha():
        return chunk.rstrip("0123456789")
    return (
        NOISE if _has_digit(chunk) or NOISE in chunk or _RANDOM.search(chunk) or _CACHE_STATES.search(chunk) else chunk
    )


def _members(text: str) -> set[str]:
    return {"".join(member.replace('"', "").split()) for member in _MEMBERS.findall(text)} - {""}


def _has_same_lifetimes(before: str, after: str) -> bool:
    """Whether two Cache-Control values agree.

    Caches count `max-age` down, so two numbers differ only if both look chosen.
    """
    old, new = (dict(member.partition("=")[::2] for member in _members(each.lower())) for each in (before, after))
    return old.keys() == new.keys() and not any(
        old[name] != new[name] and _looks_chosen(old[name]) and _looks_chosen(new[name]) for name in old
    )


def _looks_chosen(value: str) -> bool:
    return not _NUMBER.fullmatch(value) or int(value) % ROUND == 0


def _differs_by_ids(kind: HeaderClass, before: str, after: str) -> bool:
    """Whether two values differ only in ids.

    An id can look like a word by chance, but has the length of the id in its place.
    """
    if len(before) > MAX_READ or _WORD.sub(_blank, before) != _WORD.sub(_blank, after):
        return False
    pairs = zip(_WORD.findall(before), _WORD.findall(after), strict=True)
    return all(old == new or _is_id(kind, old) or _is_id(kind, new) for old, new in pairs)


def _blank(word: re.Match[str]) -> str:
    return "x" * len(word[0])


def _is_id(kind: HeaderClass, word: str) -> bool:
    if kind is HeaderClass.OTHER:
        return bool(_RANDOM.search(word) or (len(word) > 3 and _has_digit(word)))
    return word.isalnum() and bool(_RANDOM.search(word))
