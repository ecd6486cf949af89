"""Finds the signs that a record shows. Signs are indexed by evidence and name, so a record meets only a few."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from urllib.parse import urljoin

from trawl.analysis.census.fingerprinting.rules import Sign
from trawl.analysis.memo import memoized
from trawl.core.store.connections import Document
from trawl.values.cookies import name_and_value

MAX_TEXT = 32_768  # characters that are searched, of anything but the markup
CACHED_FROM = 4  # patterns on one kind of text; fewer are about as quick to try as to look up

Hit = tuple[int, str]  # a sign's number, and the version that it read
Matcher = Callable[[str], Sequence[Hit]]
Search = tuple[str, Callable[[str], str | None], int]  # a text that must be there, a pattern, and its sign's number


class Index:
    def __init__(self, signs: Sequence[Sign]) -> None:
        self._signs = signs
        numbers: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, sign in enumerate(signs):
            numbers[sign.evidence][sign.name].append(number)
        self._headers, self._meta = (
            {name: self._matcher(each) for name, each in numbers[evidence].items()} for evidence in ("header", "meta")
        )
        self._others = {
            evidence: self._matcher(numbers[evidence][""], cached=evidence in ("cname", "issuer"))
            for evidence in ("cname", "url", "issuer", "html")
            if numbers[evidence]
        }
        self._scripts, self._links = (self._searches(numbers[evidence][""]) for evidence in ("script", "href"))
        self._cookies = dict(numbers["cookie"])
        self._wild_cookies = [(max(name.split("*"), key=len), name) for name in self._cookies if "*" in name]
        self._cookie_matchers = memoized(self._cookie_matcher, 8_000_000)

    def hits(self, record: Document) -> list[Hit]:
        hits: list[Hit] = []
        matchers, others = self._headers, self._others
        for name, value in record.get("headers") or ():
            if matcher := matchers.get(name := name.lower()):
                hits += matcher(value[:MAX_TEXT])
            if name == "set-cookie":
                cookie, content = name_and_value(value)
                if matcher := self._cookie_matchers(cookie):
                    hits += matcher(content)
        if "cname" in others:
            for name in record.get("cname") or ():
                hits += others["cname"](name.rstrip("."))
        if "url" in others and record.get("url"):
            hits += others["url"](record["url"])
        if "issuer" in others and (tls := record.get("tls")):
            for name in filter(None, (tls.get("issuer"), tls.get("issuer_org"))):
                hits += others["issuer"](name)
        if page := record.get("page"):
            hits += self._page_hits(page, record.get("url") or "")
        return hits

    def _page_hits(self, page: Document, url: str) -> Iterator[Hit]:
        for name, content in page.get("meta") or ():
            if matcher := self._meta.get(name):
                yield from matcher((content or "")[:MAX_TEXT])
        scripts = [_absolute(url, script["src"]) for script in page.get("scripts") or () if script.get("src")]
        for searches, texts in ((self._scripts, scripts), (self._links, page.get("links") or ())):
            together = "\n".join(texts).lower()
            if possible := [search for search in searches if search[0] in together]:
                for text in texts:
                    yield from _match((), possible, text[:MAX_TEXT])
        if page.get("html") and (matcher := self._others.get("html")):
            yield from matcher(page["html"])

    def _cookie_matcher(self, name: str) -> Matcher | None:
        name = name.strip().lower()
        wild = [
            each for part, each in self._wild_cookies if part in name and fnmatchcase(name, each.replace("[", "[[]"))
        ]
        numbers = [number for each in {name, *wild} for number in self._cookies.get(each, ())]
        return self._matcher(numbers, cached=False) if numbers else None

    def _searches(self, numbers: Iterable[int]) -> list[Search]:
        patterns = ((number, self._signs[number].pattern) for number in numbers)
        return [(literal, each.version_in, number) for number, each in patterns for literal in each.literals]

    def _matcher(self, numbers: list[int], cached: bool = True) -> Matcher:
        """A sign that only asks for presence never looks at the text, so ids do not fill the caches."""
        patterns = {number: self._signs[number].pattern for number in numbers}
        always = tuple((number, each.version_in("") or "") for number, each in patterns.items() if not each.source)
        searches = self._searches(number for number, each in patterns.items() if each.source)
        if not searches:
            return lambda _: always
        match = partial(_match, always, searches)
        return memoized(match, 4_000_000) if cached and len(searches) >= CACHED_FROM else match


def _match(always: tuple[Hit, ...], searches: list[Search], text: str) -> tuple[Hit, ...]:
    lowered, hits = text.lower(), always
    for literal, version_in, number in searches:
        if literal in lowered and (version := version_in(text)) is not None:
            hits += ((number, version),)
    return hits


def _absolute(base: str, src: str) -> str:
    """Rules for scripts are written for the address that a browser would ask for."""
    if src.startswith(("https://", "http://")):
        return src
    try:
        return urljoin(base, src)
    except ValueError:
        return src
