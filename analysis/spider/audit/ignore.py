"""The findings that an owner has accepted: the file that lists them, and its rules.

rule = [ISSUE] [PATTERN] ["on" PATTERN]
"""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from trawl.analysis.masking import MASK, mask
from trawl.analysis.spider.audit.issues import ISSUES
from trawl.core.net import scope
from trawl.values import urls

MAX_BYTES = 4 * 2**20  # the rules are stored with the run
MAX_WILDCARDS = 1000  # rules that have no whole URL to be looked up by
MAX_LINES = 100_000
MAX_RULE_LENGTH = 2 * urls.MAX_URL_LENGTH + 100  # an issue, a target and a page
MAX_WILDCARD_LENGTH = 100_000  # characters, in all the patterns with a `*`, each of which is compiled
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*|$)|^#.*").sub
_PADDING = "\"'<>\u201c\u201d\u2018\u2019\ufeff\u200b"
_IS_URL = re.compile(r"https?://[^/]+/").match
_AS_WRITTEN = ("malformed-link", "broken-canonical", "broken-hreflang")  # a target may be no URL, and have spaces


class IgnoreRule(NamedTuple):
    """An empty part matches anything."""

    issue: str
    subject: str  # a pattern for the target; for an issue of the page itself, for the page
    page: str

    def __str__(self) -> str:
        return " ".join(filter(None, [self.issue, self.subject, self.page and f"on {self.page}"]))


def parse_rule(line: str) -> IgnoreRule:
    """Raises ValueError with the reason."""
    words = [word.strip(_PADDING) for word in line.split()]
    issue = words[0].lower().replace("_", "-").rstrip(":")
    if issue in ISSUES:
        del words[0]
    elif issue != "on" and not re.search(r"[/.*#:]", issue):
        close = difflib.get_close_matches(issue, ISSUES, n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"A path begins with /. The issues are {', '.join(ISSUES)}"
        raise ValueError(f"'{words[0][:80]}' is no issue. {hint}")
    else:
        issue = ""
    page = ""
    if len(words) > 1 and words[-2].lower() == "on":
        page, words = words[-1], words[:-2]
    if issue not in _AS_WRITTEN and (len(words) > 1 or words == ["on"] or not (issue or page or any(words))):
        raise ValueError("write ISSUE PATTERN on PAGE, or any of those three. A space in a URL is %20")
    for pattern in [page, *(words if issue not in _AS_WRITTEN else ())]:
        if pattern and not re.match(r"[/*#]|https?://|[^/]*[.*:]|localhost", pattern, re.IGNORECASE):
            raise ValueError(f"'{pattern[:80]}' is no URL, host or path. A path begins with /")
    return IgnoreRule(issue, " ".join(words), page)


def read(path: Path) -> tuple[str, ...]:
    """The rules of a file: one a line, or the rows of `analyze RUN audit --json`. Raises ValueError."""
    from trawl.core.file_encoding import encoding_of

    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB; a pattern can stand for many findings")
    text = data.decode(encoding_of(data), "replace").lstrip("\ufeff").rstrip("\x1a")
    rules = []
    lines = _as_lines(text, path) if text.lstrip().startswith("[") else text.splitlines()
    if len(lines) > MAX_LINES:
        raise ValueError(f"{path} is over the limit of {MAX_LINES:,} lines; a pattern can stand for many findings")
    for number, line in enumerate(lines, 1):
        try:
            if len(line) > MAX_RULE_LENGTH:
                raise ValueError(f"it is over the limit of {MAX_RULE_LENGTH:,} characters")
            if written := _COMMENT("", line.strip()).strip():
                rules.append(parse_rule(written))
        except ValueError as error:
            raise ValueError(f"line {number:,} of {path}: {error}") from None
    if sum(not _index_of(rule) for rule in rules) > MAX_WILDCARDS:
        raise ValueError(f"{path} is over the limit of {MAX_WILDCARDS:,} rules that name no whole URL or path")
    if sum(len(each) for each in {part for rule in rules for part in rule} if _is_wild(each)) > MAX_WILDCARD_LENGTH:
        raise ValueError(f"{path} is over the limit of {MAX_WILDCARD_LENGTH:,} characters in patterns with a *")
    return tuple(dict.fromkeys(map(str, rules)))


def _as_lines(text: str, path: Path) -> list[str]:
    try:
        rows = [(row["issue"], row["target"], row["url"]) for row in json.loads(text)]
        return [
            str(IgnoreRule(issue, "" if ISSUES[issue].of_page else target or "", url)) for issue, target, url in rows
        ]
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} begins like JSON, but has a fault in line {error.lineno:,}: {error.msg}") from None
    except (KeyError, TypeError, RecursionError):
        raise ValueError(f"{path} begins like JSON, but is not what `trawl analyze RUN audit --json` writes") from None


class IgnoreRules:
    """Tests findings, and keeps count."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._unused = dict.fromkeys(map(parse_rule, lines))
        self._indexed: dict[str, list[IgnoreRule]] = defaultdict(list)
        for rule in self._unused:
            self._indexed[_index_of(rule)].append(rule)
        self.matched = 0

    def ignores(self, issue: str, url: str, target: str | None) -> bool:
        if not self._indexed:
            return False
        subjects, pages = _names(url if ISSUES[issue].of_page else target or ""), _names(url)
        candidates = (rule for name in ("", *pages, *subjects) for rule in self._indexed.get(name, ()))
        matching = [
            rule
            for rule in candidates
            if rule.issue in (issue, "") and _matches(rule.subject, subjects) and _matches(rule.page, pages)
        ]
        for rule in matching:
            self._unused.pop(rule, None)
        if matching:
            self.matched += 1
        return bool(matching)

    def unused(self) -> list[str]:
        return list(map(str, self._unused))


def _is_wild(pattern: str) -> bool:
    return "*" in pattern.replace(MASK, "")


def _index_of(rule: IgnoreRule) -> str:
    """A name that any finding which the rule matches must have; empty if there is none."""
    return next((_spelled(each) for each in (rule.page, rule.subject) if each and not _is_wild(each)), "")


@lru_cache(maxsize=10_000)
def _names(target: str) -> tuple[str, ...]:
    """What a pattern may match: a URL's forms, with and without its fragment; its fragment; its host."""
    if not _IS_URL(target):
        return " ".join(target.split()), mask(" ".join(target.split()))
    url, mark, fragment = target.partition("#")
    whole = [*scope.forms(target), *scope.forms(url), *([mark + fragment] if mark else [])]
    whole += [mask(each) for each in whole] if mask(target) != target else []  # as the audit's own output has it
    return tuple(dict.fromkeys([*whole, urls.host_of(url), urls.hostname_of(url)]))


def _matches(pattern: str, names: tuple[str, ...]) -> bool:
    if _is_wild(pattern):
        return pattern in names or any(map(_glob(pattern), names))
    return not pattern or pattern in names or _spelled(pattern) in names


@lru_cache(maxsize=10_000)
def _spelled(pattern: str) -> str:
    """A whole URL as the crawl spells it, whatever the case of its host."""
    url, mark, fragment = pattern.partition("#")
    return (urls.resolve(url) or url) + mark + fragment if "://" in url else pattern


@lru_cache(maxsize=2 * MAX_WILDCARDS)
def _glob(pattern: str) -> Callable[[str], object]:
    return scope.compiled([pattern])
