"""Tells what a person wrote from what a program did."""

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from analysis import lexicon

MAX_LENGTH = 400  # characters of a value that are read
# By a word's length, the uses that make it an everyday one, in the film dialogue that pyspellchecker has counted.
_USES = {3: 5000, 4: 500, 5: 300, 6: 100}
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]*(?:'[a-z]{1,2}\b)?")
_MACHINERY = re.compile(r"\d|://|\w[.:/|@=;,]\w|[={}\[\]]|^/|\*\*").search
_ESCAPE = re.compile(r"(?:%[0-9A-Fa-f]{2}){3,}|&#x?[0-9A-Fa-f]{3,6};|(?:\\u[0-9A-Fa-f]{4})+")


class Reading(NamedTuple):
    everyday: tuple[str, ...]  # English that is no trade talk
    small: int  # "the", "and"
    personal: int  # "you", "please"
    foreign: int  # in another alphabet
    technical: int  # trade talk, codes and unknown words

    @property
    def human(self) -> int:
        return len(self.everyday) + self.small + self.personal + self.foreign

    @property
    def purity(self) -> float:
        return self.human / (self.human + self.technical or 1)


@cache
def _everyday_words() -> frozenset[str]:
    from spellchecker import SpellChecker

    counts = SpellChecker().word_frequency.dictionary
    # Short words are often abbreviations, so they must be commoner.
    common = {word for word, uses in counts.items() if len(word) > 2 and uses >= _USES.get(len(word), _USES[6])}
    jargon = lexicon.words("jargon")
    stems = {stem for word in jargon for stem in (word, word.removesuffix("e"), word + word[-1], word[:-1] + "i")}
    return frozenset(common - jargon - {stem + ending for stem in stems for ending in ("s", "es", "ed", "ing")})


def read(text: str) -> Reading:
    everyday: list[str] = []
    small = personal = foreign = technical = 0
    for chunk in text[:MAX_LENGTH].replace("\u2019", "'").split():
        if _MACHINERY(chunk):
            technical += 1 + len(chunk) // 40
            continue
        for word in _WORD.findall(chunk):
            lower = word.lower()
            if lower in lexicon.words("personal_words") and word not in ("US", "i", "HI", "ME", "MY"):
                personal += 1
            elif lower in lexicon.words("small_words"):
                small += 1
            elif lower.removesuffix("'s") in _everyday_words():
                everyday.append(lower)
            elif word[0] >= "\u0370":
                foreign += 1 + len(word) // 3 * (word[0] >= "\u2e80")  # those scripts put no space between words
            else:
                technical += 1
    return Reading(tuple(dict.fromkeys(everyday)), small, personal, foreign, technical)


@lru_cache(maxsize=4096)
def read_name(name: str) -> Reading:
    return read(re.sub(r"[-_.]", " ", name.removeprefix("x-")))


@cache
def _pictures() -> re.Pattern[str]:
    blocks = "\U0001f000-\U0001faff\u2600-\u27bf\u231a\u231b\u23e9-\u23fa\u2b50\u2b55\u2b1b\u2b1c"
    one = f"[{blocks}][\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*"
    return re.compile(f"[\U0001f1e6-\U0001f1ff]{{2}}|[0-9#*]\ufe0f?\u20e3|{one}(?:\u200d{one})*")


def pictures(text: str) -> list[str]:
    """Each emoji once. Headers are meant to be ASCII, so some arrive escaped, or encoded twice."""
    if "%" in text or "&#" in text or "\\u" in text:
        text = _ESCAPE.sub(_unescape, text)
    if text.isascii():
        return []
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return list(dict.fromkeys(_pictures().findall(text)))


def _unescape(match: re.Match[str]) -> str:
    from html import unescape
    from urllib.parse import unquote

    if match[0].startswith("\\"):
        return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be", "replace")
    return unescape(unquote(match[0]))


def picture_name(picture: str) -> str:
    return "flag" if "\U0001f1e6" <= picture[0] <= "\U0001f1ff" else unicodedata.name(picture[0], "picture").lower()


def is_phrase(name: str) -> bool:
    """Three or more English words, trade talk or not, the last of which is an everyday one."""
    *first, last = name.removeprefix("x-").split("-")
    known = lexicon.words("jargon"), lexicon.words("small_words"), _everyday_words()
    return len(first) >= 2 and last in _everyday_words() and all(any(w in group for group in known) for w in first)


def is_long_list(name: str, value: str) -> bool:
    """A policy's hosts and keywords, which are slow to read and hold no joke."""
    return len(value) > 200 and lexicon.fits("eggs.lists", name) and "<script" not in value
