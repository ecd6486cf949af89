"""Chooses the passage of a post that shows best why it was found."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from trawl.analysis.posts.phrases import Phrase
from trawl.core.blogs import words

LENGTH, LEAD = 240, 70  # characters in all, and before the first match
MAX_MATCHES = 200  # of each phrase, that are considered
Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str  # plain, on one line
    marks: list[Span]  # where in it the phrases are


def snippet(text: str, phrases: Sequence[Phrase]) -> Snippet:
    """The first passage with the most of the phrases, or else the start of the text."""
    text = " ".join(text.split())
    matches = _matches(text, phrases)

    def variety(first: int) -> int:
        last = bisect_left(matches, (matches[first][0] + LENGTH - LEAD,))
        return len({number for _, _, number in matches[first:last]})

    best = matches[max(range(len(matches)), key=variety)] if matches else (0, 0, 0)
    start = max(0, min(best[0] - LEAD, len(text) - LENGTH))
    end = min(max(start + LENGTH, best[1]), start + 2 * LENGTH)
    if start and (space := text.find(" ", start - 1, min(best[0], start + 20))) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(best[1], end - 20), end + 1)) >= 0:
        end = space
    opening, closing = "…" if start else "", "…" if end < len(text) else ""
    shift = len(opening) - start
    marks = [
        (max(one, start) + shift, min(other, end) + shift)
        for one, other in _merged(matches)
        if one < end and other > start
    ]
    return Snippet(opening + text[start:end] + closing, marks)


def marks_in(text: str, phrases: Sequence[Phrase]) -> list[Span]:
    """Where the phrases are, in order and without overlap."""
    return _merged(_matches(text, phrases))


def parts(text: str, marks: Sequence[Span]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is marked."""
    cuts = [0, *(place for mark in marks for place in mark), len(text)]
    return [(text[start:end], bool(number % 2)) for number, (start, end) in enumerate(pairwise(cuts))]


def _matches(text: str, phrases: Sequence[Phrase]) -> list[tuple[int, int, int]]:
    """The start and the end of each match, and the number of its phrase."""
    placed = list(words.placed(text)) if phrases else []
    joined = " ".join(word for word, _, _ in placed)
    starts = list(accumulate((len(word) + 1 for word, _, _ in placed), initial=0))
    return sorted(
        (placed[bisect_right(starts, found.start()) - 1][1], placed[bisect_left(starts, found.end()) - 1][2], number)
        for number, phrase in enumerate(phrases)
        for found in islice(re.finditer(phrase.pattern, joined), MAX_MATCHES)
    )


def _merged(matches: list[tuple[int, int, int]]) -> list[Span]:
    merged: list[Span] = []
    for start, end, _ in matches:
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
