"""Chooses a post's title: the wording that most of its sources agree on, without the site's name."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote, urlsplit

from workers.jobs.posts.articles.metadata import PageMetadata
from workers.jobs.posts.articles.words import key

# How far each source is believed. What a reader sees, and what the author syndicates, count for most.
WEIGHTS = {"feed": 4.0, "heading": 3.0, "json-ld": 2.0, "sitemap": 2.0, "open-graph": 1.5, "title": 1.0, "twitter": 0.5}
_SEPARATOR = re.compile(r"(\s[-\u2013\u2014·•»«\u203a>/~*]{1,2}\s|\s?[|\uff5c]+\s?|\s?::\s|\s?:\s)")


def segments(title: str) -> list[str]:
    return _SEPARATOR.split(title)[::2]


def choose_title(
    clues: PageMetadata, url: str, given: dict[str, str], brands: Collection[str]
) -> tuple[str, str] | None:
    """The title and its source. `given` holds the feed's and the sitemap's; `brands` were learnt from other pages."""
    names = _site_names(clues, url) | {brand.replace(" ", "") for brand in brands}
    claims = {source: _unbranded(text, names) for source, text in clues.titles.items()}
    claims |= {source: _unbranded(text, names) if key(text) == key(clues.titles.get("title", "")) else text
               for source, text in given.items()}  # fmt: skip
    claims = {source: text for source, text in claims.items() if text}
    slug = _slug(url)

    def support(text: str) -> float:
        agreed = sum(WEIGHTS[source] * _agreement(text, claim) for source, claim in claims.items())
        return agreed + _overlap(key(text), key(slug))

    scored = [(support(text), text, source) for source, text in claims.items()]
    headings = [text for text in clues.headings if key(text) and not _is_name(text, names)]
    for place, text in enumerate(headings):
        if "|" in text:
            text = _unbranded(text, names, by_name_only=True) or text
        # A heading that nothing else echoes may be a logo's or a widget's.
        echo = max((_overlap(key(text), key(claim)) for claim in [*claims.values(), slug]), default=0)
        believed = 1 if echo >= 0.4 or not claims else 0.4 if place == 0 and len(text.split()) > 2 else 0
        scored.append((support(text) + WEIGHTS["heading"] * believed - place / 100, text, "heading"))
    for text in clues.subheadings:
        if not _is_name(text, names) and (
            not claims or any(_agreement(text, claim) > 0.5 for claim in claims.values())
        ):
            scored.append((support(text) + WEIGHTS["heading"] / 3, text, "heading"))
    if scored:
        return max(scored, key=lambda candidate: candidate[0])[1:]
    if len(slug.split()) > 1 or not clues.titles:
        return (slug[:1].upper() + slug[1:], "url") if slug else None
    return next((text, source) for source, text in clues.titles.items())


def _site_names(clues: PageMetadata, url: str) -> set[str]:
    # Some templates put the post's title where the site's name belongs.
    declared = [name for name in clues.names if len(name.split()) < 4 or _overlap(key(name), key(_slug(url))) < 0.5]
    names = {key(name) for name in declared} | {key(segments(name)[0]) for name in declared}
    names |= _logo(clues, url)
    for address in (url, clues.canonical or ""):
        host = re.sub(r"^(\w+:)?//(www\.)?|[:/].*", "", address)
        names |= {key(host), *(key(label) for label in host.split(".")[:-1] if len(label) > 3)}
    return {name.replace(" ", "") for name in names if name}


def _logo(clues: PageMetadata, url: str) -> set[str]:
    """Older themes head the page with the site's name, which ends the title, and the post with a lesser heading."""
    *front, last = map(key, segments(clues.titles.get("title", "")))
    headings, rest, slug = list(map(key, [*clues.headings, *clues.subheadings])), " ".join(front), key(_slug(url))
    is_claimed = last in map(key, clues.titles.values()) or _overlap(last, slug) > _overlap(rest, slug)
    return {last} if rest and headings[:1] == [last] and rest in headings and not is_claimed else set()


def _is_name(text: str, names: Collection[str]) -> bool:
    return key(text).replace(" ", "") in names


def _unbranded(title: str, names: Collection[str], by_name_only: bool = False) -> str:
    """Empty for a title that is all branding."""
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


def _agreement(text: str, claim: str) -> float:
    """1 for the same words; less where the claim only adds a kicker or a suffix, or says something similar."""
    ours, theirs = key(text), key(claim)
    if ours == theirs:
        return 1
    if ours in _runs(segments(claim)):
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
