"""Chooses a post's title: the wording that most of its sources agree on, without the site's name."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote, urlsplit

from trawl.workers.jobs.posts.articles.metadata import PageMetadata
from trawl.workers.jobs.posts.articles.words import key

# How far each source is trust. What a reader sees, and what the author syndicates, count for most.
WEIGHTS = {"feed": 4.0, "heading": 3.0, "json-ld": 2.0, "sitemap": 2.0, "open-graph": 1.5, "title": 1.0, "twitter": 0.5}
_SEPARATOR = re.compile(r"(\s[-\u2013\u2014·•»«\u203a>/~*]{1,2}\s|\s?[|\uff5c]+\s?|\s?::\s|\s?:\s)")


def segments(title: str) -> list[str]:
    return _SEPARATOR.split(title)[::2]


def choose_title(
    metadata: PageMetadata, url: str, given: dict[str, str], brands: Collection[str]
) -> tuple[str, str] | None:
    """The title and its source. `given` holds the feed's and the sitemap's; `brands` were learnt from other pages."""
    names = _site_names(metadata, url) | {
        brand.replace(" ", "") for brand in _own_words_removed(brands, metadata, given)
    }
    candidates = {source: _unbranded(text, names) for source, text in metadata.titles.items()}
    candidates |= {source: _unbranded(text, names) if key(text) == key(metadata.titles.get("title", "")) else text
               for source, text in given.items()}  # fmt: skip
    candidates = {source: text for source, text in candidates.items() if text}
    slug = _slug(url)

    def support(text: str) -> float:
        agreed = sum(WEIGHTS[source] * _agreement(text, candidate) for source, candidate in candidates.items())
        return agreed + _overlap(key(text), key(slug))

    scored = [(support(text), text, source) for source, text in candidates.items()]
    headings = [text for text in metadata.headings if key(text) and not _is_name(text, names)]
    for place, text in enumerate(headings):
        if "|" in text:
            text = _unbranded(text, names, by_name_only=True) or text
        # A heading that nothing else echoes may be a logo's or a widget's.
        echo = max((_overlap(key(text), key(candidate)) for candidate in [*candidates.values(), slug]), default=0)
        trust = 1 if echo >= 0.4 or not candidates else 0.4 if place == 0 and len(text.split()) > 2 else 0
        scored.append((support(text) + WEIGHTS["heading"] * trust - place / 100, text, "heading"))
    for text in metadata.subheadings:
        if not _is_name(text, names) and (
            not candidates or any(_agreement(text, candidate) > 0.5 for candidate in candidates.values())
        ):
            scored.append((support(text) + WEIGHTS["heading"] / 3, text, "heading"))
    if scored:
        return max(scored, key=lambda each: each[0])[1:]
    if len(slug.split()) > 1 or not metadata.titles:
        return (slug[:1].upper() + slug[1:], "url") if slug else None
    return next((text, source) for source, text in metadata.titles.items())


def _own_words_removed(brands: Collection[str], metadata: PageMetadata, given: dict[str, str]) -> set[str]:
    """The brands, less those that the post's heading or feed entry has too: these name a series, not the site."""
    left = set(brands)
    # A feed may merely repeat the <title>, and then only a colon is a sign of the author's hand.
    fed = [text for text in given.values() if ":" in text or key(text) != key(metadata.titles.get("title", ""))]
    for text in (*metadata.headings, *metadata.subheadings, *fed):
        parts = [key(part) for part in segments(re.split(r"[|\uff5c]", text)[0])]
        if not set(parts) <= set(brands):
            left -= set(parts)
    return left


def _site_names(metadata: PageMetadata, url: str) -> set[str]:
    # Some templates put the post's title where the site's name belongs.
    declared = [name for name in metadata.names if len(name.split()) < 4 or _overlap(key(name), key(_slug(url))) < 0.5]
    names = {key(name) for name in declared} | {key(segments(name)[0]) for name in declared}
    names |= _logo(metadata, url)
    for address in (url, metadata.canonical or ""):
        host = re.sub(r"^(\w+:)?//(www\.)?|[:/].*", "", address)
        names |= {key(host), *(key(label) for label in host.split(".")[:-1] if len(label) > 3)}
    return {name.replace(" ", "") for name in names if name}


def _logo(metadata: PageMetadata, url: str) -> set[str]:
    """The site's name, where it begins or ends the title and is the first heading, above the post's."""
    parts = list(map(key, segments(metadata.titles.get("title", ""))))
    headings, slug = list(map(key, [*metadata.headings, *metadata.subheadings])), key(_slug(url))
    for name, rest in ((parts[-1], " ".join(parts[:-1])), (parts[0], " ".join(parts[1:]))):
        is_claimed = name in map(key, metadata.titles.values()) or _overlap(name, slug) > _overlap(rest, slug)
        if rest and headings[:1] == [name] and rest in headings and not is_claimed:
            return {name}
    return set()


def _is_name(text: str, names: Collection[str]) -> bool:
    return key(text).replace(" ", "") in names


def _unbranded(title: str, names: Collection[str], by_name_only: bool = False) -> str:
    """The title without the site's name; empty if that is all there is."""
    if _is_name(title, names):
        return ""
    pieces = _SEPARATOR.split(title)
    for start in range(2, len(pieces), 2):  # from the name on, it is all the site's: "Post | Site | Motto"
        tail = key(pieces[start]).replace(" ", "")
        is_last = start == len(pieces) - 1 and ":" not in pieces[start - 1]
        is_like = is_last and any(name in tail and len(tail) - len(name) < 9 for name in names if len(name) > 3)
        if (tail in names and (":" not in pieces[start - 1] or start == len(pieces) - 1)) or is_like:
            pieces = pieces[: start - 1]
            break
    while pieces and _is_name(pieces[0], names):
        pieces = pieces[2:]
    text = "".join(pieces).strip()
    bars = re.split(r"\s[|\uff5c]\s", text)
    if len(bars) > 1 and text == title and not by_name_only:  # a bar is hardly ever an author's
        return bars[0] if 2 * len(bars[0]) >= len(max(bars, key=len)) else max(bars, key=len)
    return text


def _agreement(text: str, candidate: str) -> float:
    """How well two titles agree: 1 for the same words; less if one adds a kicker or suffix, or is only similar."""
    ours, theirs = key(text), key(candidate)
    if ours == theirs:
        return 1
    if ours in _runs(segments(candidate)):
        return 0.9 if 3 * len(ours) > len(theirs) else 0.3
    return 0.4 * _overlap(ours, theirs)


def _runs(parts: list[str]) -> Iterable[str]:
    parts = parts[:8]
    return (key(" ".join(parts[start:end])) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1))


def _overlap(first: str, second: str) -> float:
    ours, theirs = set(first.split()), set(second.split())
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _slug(url: str) -> str:
    parts = [re.sub(r"\.\w{3,5}$", "", part) for part in unquote(urlsplit(url).path).split("/")]
    worded = [part for part in parts if re.search(r"[^\W\d_]", part) and part != "index"]
    return " ".join(re.findall(r"[^\W_]+", worded[-1])) if worded else ""
