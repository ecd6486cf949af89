"""Versions of software: how one is read from a header, and how it compares with what a query asks."""

import re
from functools import lru_cache
from typing import NamedTuple

from trawl.analysis.query.parser import Value
from trawl.analysis.query.values import OPERATORS, compared

_PRE_RELEASE = "alpha|beta|rc|dev|pre"
# One group, which means the same to Python, PCRE and JavaScript. It never ends in the middle of a number or a word.
PATTERN = rf"(\d+(?:(?:\.\d+)+(?:[-.]?(?:{_PRE_RELEASE})(?:\.?\d+)?|[a-z]{{1,2}}\d*)?)?(?![a-z\d]|\.\d))"
_PARTS = re.compile(r"v?(\d{1,20}(?:\.\d{1,20})*)(?![\d.]\d)[-.]?([a-z]*)\.?(\d{0,20})", re.ASCII | re.IGNORECASE)
_IS_PRE_RELEASE = re.compile(rf"(?:{_PRE_RELEASE})\d*|[ab]\d+").fullmatch
_SIGN = re.compile("!?[<>=]+").search
_JOINED = re.compile(r"(.+)[/:@]v?(\d[\w.]*)").fullmatch
_V = re.compile(r"^v(?=\d)")
_SERIES = re.compile(r"(.+)\.[*x]").fullmatch
_MISSPELT = {"=<": "<=", "=>": ">=", "=<=": "<=", "=>=": ">=", "==": "="}


class Version(NamedTuple):
    """In the order of releases: 8.9, 8.10beta1, 8.10, 8.10a."""

    numbers: tuple[int, ...]  # without zeros at the end
    stage: int  # -1 before the release, and 1 after it
    letters: str
    serial: int


class VersionQuery(NamedTuple):
    """A product, and what a query asks of its version."""

    name: str
    text: str = ""  # one version, or a series such as 8.x
    bounds: tuple[tuple[str, Version], ...] = ()

    @property
    def any_version(self) -> bool:
        return not (self.text or self.bounds)

    def verdict(self, version: str) -> bool | None:
        """Whether a version is one that is asked for.

        None if the version says too little, as 8 does when the query is <8.1.
        """
        version = _V.sub("", version)
        if series := _SERIES(self.text):
            if f"{series[1]}.".startswith(f"{version}.") and version != series[1]:
                return None
            return bool(re.match(rf"{re.escape(series[1])}(?!\d)", version))
        if self.text:
            return None if self.text.startswith(f"{version}.") else version.lower() == self.text.lower()
        verdicts = [_within(version, name, bound) for name, bound in self.bounds]
        return False if False in verdicts else None if None in verdicts else True


def asked(term: str, value: Value) -> VersionQuery:
    """Reads NAME, NAME=8.1.2, NAME=8.x, NAME<8.1 and NAME=7.4..8.1. Raises ValueError."""
    found = _SIGN(value.plain)
    if not found:
        if joined := _JOINED(value.plain):
            raise ValueError(f"write = before a version, as in {term}:{joined[1]}={joined[2]}")
        return VersionQuery(value.text)
    name, sign, version = value.text[: found.start()], found[0], value.text[found.end() :]
    if sign == "!=":
        raise ValueError(f"to leave a version out, write -{term}:{name}={version}")
    if not name or not version or sign not in ("=", "<", "<=", ">", ">="):
        right = f"{name or 'NAME'}{_MISSPELT.get(sign, '<')}{version or '8.1'}"
        raise ValueError(f"write a name, one of = < <= > >=, and a version, as in {term}:{right}")
    if sign == "=" and ".." not in version:
        return VersionQuery(name, _V.sub("", version))
    return VersionQuery(name, bounds=tuple(compared(sign.removeprefix("=") + version, _typed).items()))


def _typed(text: str) -> Version:
    found = _PARTS.fullmatch(text)
    if not found or _SERIES(text):
        raise ValueError(f"'{text}' is not a version to compare with. Write it as 8, 8.1 or 8.1.2")
    return _version(found)


def _version(parts: re.Match[str]) -> Version:
    numbers, letters = re.sub(r"(\.0+)+$", "", parts[1]), parts[2].lower()
    stage = -1 if _IS_PRE_RELEASE(letters + parts[3]) else 1 if letters else 0
    return Version(tuple(map(int, numbers.split("."))), stage, letters, int(parts[3] or 0) if letters else 0)


def _within(text: str, test: str, bound: Version) -> bool | None:
    found = _PARTS.match(text)
    if not found:
        return None
    shown = tuple(map(int, found[1].split(".")))
    if not found[2] and len(shown) < len(bound.numbers) and bound.numbers[: len(shown)] == shown:
        return None
    return bool(OPERATORS[test](_version(found), bound))


MAX_SERVER_LENGTH = 100
_PRODUCT = re.compile(rf"([^/(,]*?)(?:[/ ]v?{PATTERN}|\s*[/(,]|$)", re.ASCII | re.IGNORECASE).match


@lru_cache(maxsize=5000)
def product_of(server: str) -> tuple[str, str | None]:
    """The first product, which may be empty, and its version."""
    found = _PRODUCT(server[:MAX_SERVER_LENGTH])
    return (found[1], found[2]) if found else ("", None)
