"""Tells what a person wrote from what a program did."""

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from trawl.analysis import decoding, lexicon

MAX_LENGTH = 400  # characters of a value that are read
# By a word's length, the uses that make it an everyday one, in the film dialogue that pyspellchecker has counted.
_USES = {3: 5000, 4: 500, 5: 300, 6: 100}
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]*(?:'[a-z]{1,2}\b)?")
_MACHINERY = re.compile(r"\d|://|\w[.:/|@=;,]\w|[={}\[\]]|^/|\*\*").search
_LETTER_RUNS = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}").findall
_WORDS_ALONE = re.compile(r"[A-Za-z']+(?:[-_ ][A-Za-z']+)*[.!?]*").fullmatch
_PROSE_WORD = re.compile(r"[\"'(¡¿«„“]*([^\W\d_]+(?:['\u2019][^\W\d_]+)?)[\"')»”,.:!?…]*").fullmatch
_VOWEL = re.compile("[aeiouyæøœ\u0131]", re.IGNORECASE).search
_URL = re.compile(r"://\S*")
_NON_ASCII = re.compile(r"[^\x00-\x7f]{3,}")


class WordCounts(NamedTuple):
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


class English(NamedTuple):
    known: int  # letters in English words, trade talk included
    letters: int  # all characters but spaces


@cache
def inflected(name: str) -> frozenset[str]:
    """The words of a list, with their plural, -ed and -ing forms."""
    words = lexicon.words(name)
    stems = {stem for word in words for stem in (word, word.removesuffix("e"), word + word[-1], word[:-1] + "i")}
    return words | {stem + ending for stem in stems for ending in ("s", "es", "ed", "ing")}


@cache
def _everyday_words() -> frozenset[str]:
    from spellchecker import SpellChecker

    counts = SpellChecker().word_frequency.dictionary
    # Short words are often abbreviations, so they must be commoner.
    common = {word for word, uses in counts.items() if len(word) > 2 and uses >= _USES.get(len(word), _USES[6])}
    return frozenset(common - inflected("jargon"))


@cache
def _known_words() -> frozenset[str]:
    return _everyday_words() | inflected("jargon") | lexicon.words("small_words") | lexicon.words("personal_words")


def english(text: str) -> English:
    """How much of a text is English. What follows `://` is left out."""
    text, known = text[:MAX_LENGTH], _known_words()
    if "://" in text:
        text = _URL.sub("", text)
    words = [word for word in map(str.lower, _LETTER_RUNS(text)) if word in known]
    if max(map(len, words), default=0) < 3:  # almost any two letters are a word in some language
        words = []
    return English(sum(map(len, words)), len(text) - text.count(" "))


def read(text: str) -> WordCounts:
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
                is_unspaced = word[0] >= "\u2e80"  # those scripts put no space between words
                foreign += 1 + len(word) // 3 if is_unspaced else 1
            else:
                technical += 1
    return WordCounts(tuple(dict.fromkeys(everyday)), small, personal, foreign, technical)


@lru_cache(maxsize=4096)
def read_name(name: str) -> WordCounts:
    return read(re.sub(r"[-_.]", " ", name.removeprefix("x-")))


@cache
def _pictures() -> re.Pattern[str]:
    blocks = "\U0001f000-\U0001faff\u2600-\u27bf\u231a\u231b\u23e9-\u23fa\u2b50\u2b55\u2b1b\u2b1c"
    one = f"[{blocks}][\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*"
    return re.compile(f"[\U0001f1e6-\U0001f1ff]{{2}}|[0-9#*]\ufe0f?\u20e3|{one}(?:\u200d{one})*")


def pictures(text: str) -> list[str]:
    """Each emoji once. Headers are meant to be ASCII, so some arrive escaped, or as mojibake."""
    text = decoding.unescape(text)
    if text.isascii():
        return []
    return list(dict.fromkeys(_pictures().findall(_NON_ASCII.sub(_as_picture, decoding.repair(text)))))


def _as_picture(match: re.Match[str]) -> str:
    """The emoji that some odd characters spell, if any. ftfy leaves three such alone, since they could be meant."""
    for encoding in (
        "sloppy-windows-1252",
        "latin-1",
        "sloppy-windows-1251",
        "sloppy-windows-1250",
        "macroman",
        "cp437",
    ):
        with suppress(UnicodeError):
            if _pictures().match(text := match[0].encode(encoding).decode()):
                return text
    return match[0]


def picture_name(picture: str) -> str:
    return "flag" if "\U0001f1e6" <= picture[0] <= "\U0001f1ff" else unicodedata.name(picture[0], "picture").lower()


def is_phrase(name: str) -> bool:
    """Whether a name is three or more English words, trade talk or not, of which the last is an everyday one."""
    *first, last = name.removeprefix("x-").split("-")
    known = lexicon.words("jargon"), lexicon.words("small_words"), _everyday_words()
    return len(first) >= 2 and last in _everyday_words() and all(any(w in group for group in known) for w in first)


def is_saying(name: str, value: str) -> bool:
    """Whether a name and its value are one phrase without trade talk, as `X-Kilroy: was-here` is."""
    if not _WORDS_ALONE(name) or (value and not _WORDS_ALONE(value)):
        return False
    phrase = re.sub("[-_]", " ", f"{name.removeprefix('x-')} {value}")
    words = read(phrase)
    has_jargon = not inflected("jargon").isdisjoint(map(str.lower, _WORD.findall(phrase)))
    is_sentence = words.small + words.personal and words.human + words.technical >= 3
    return bool(is_sentence and words.human >= 2 * words.technical and not has_jargon)


def is_foreign_prose(text: str) -> bool:
    """Whether it has the shape of a sentence, in words of the Latin alphabet that are mostly not English."""
    chunks = text[:MAX_LENGTH].split()
    words = [found[1] for chunk in chunks if (found := _PROSE_WORD(chunk))]
    is_marked = not text.isascii() or text.endswith(("!", "?"))
    if len(words) < (3 if is_marked else 4) or len(words) < 0.7 * len(chunks) or 2 * text.count(",") >= len(words):
        return False
    spoken = [word for word in words if word[1:] == word[1:].lower() and _VOWEL(unicodedata.normalize("NFD", word))]
    unknown = [word for word in spoken if word.lower() not in _known_words()]
    # A list of tags has neither short words nor a capital, and a product's name has capitals throughout.
    has_grammar = is_marked or text[0].isupper() or any(len(word) <= 3 for word in words)
    is_titled = 3 * sum(map(str.islower, words)) < len(words)
    return has_grammar and not is_titled and len(spoken) >= 0.6 * len(words) and len(unknown) >= 0.4 * len(words)


def is_long_list(name: str, value: str) -> bool:
    """Whether a value is a policy's hosts and keywords, which are slow to read and hold no joke."""
    return len(value) > 200 and lexicon.fits("eggs.lists", name) and "<script" not in value
