"""Finds what a person wrote and then encoded, and tells it from an encoded key or id."""

import re
from collections.abc import Iterable
from functools import lru_cache

from trawl.analysis import decoding, language, lexicon
from trawl.analysis.decoding import CIPHERS, Decoded
from trawl.analysis.lexicon import fits, pattern
from trawl.analysis.memo import memoized
from trawl.values.cookies import name_and_value

MIN_LENGTH = 6
MAX_TOKENS = 4  # of one value that are tried
_TOKENS = re.compile(r"(?<![\w+/%.-])[A-Za-z0-9+/_-]{16,}+(?:=|%3D){0,2}(?![\w.]\w)").finditer
_WORDY = re.compile(r"[A-Za-z]{2}[ _,-]+[A-Za-z]+[ _,-]*[A-Za-z]|^[A-Za-z]+\W*$|://|[a-z]@[a-z]").search
_LINK = re.compile(r"(?<!\S)\S*?(?:://|@|\w\.[a-z]{2,6}/)\S*")
_CODE_WORD = re.compile(r"[A-Za-z]\d|\d(?!(?:st|nd|rd|th|s)\b)[A-Za-z]|\d{5}").search


def in_value(name: str, value: str) -> Decoded | None:
    """The value with its encoded message spelt out: the whole of it, a cookie's value, or one long token."""
    if not MIN_LENGTH <= len(value) <= decoding.MAX_LENGTH or fits("messages.machine_names", name):
        return None
    whole = (name_and_value(value)[1] if name == "set-cookie" else value).strip("\"' ")
    tokens = [token[0] for token in _TOKENS(value) if token[0] != whole] if len(value) > 16 else []
    for piece in (whole, *tokens[:MAX_TOKENS]):
        if found := message(piece):
            return found._replace(text=value.replace(piece, found.text, 1))
    return None


@lru_cache(maxsize=4096)
def in_name(name: str) -> Decoded | None:
    """What a lower-cased name says, if it is an encoded message."""
    bare = name[2:] if name.startswith(("x-", "k-")) else name  # K is X in ROT13
    if not MIN_LENGTH <= len(bare) <= 200 or name in lexicon.words("standard_headers"):
        return None
    found = message(bare)
    if not found and len(bare) >= 11 and bare.isalnum():
        found = _best(bare, decoding.caseless_base64(bare))
    return found


@memoized
def message(text: str) -> Decoded | None:
    """The most readable decoding of a text, if a person seems to have written it."""
    return _best(text, decoding.decodings(text)) if len(text) >= MIN_LENGTH else None


def is_no_key(found: Decoded, name: str) -> bool:
    """Whether a message is surely no passphrase, although its header's name announces a secret."""
    text = _LINK.sub(" ", found.text)
    if _CODE_WORD(text) or pattern("messages.credential_words").search(text):
        return False
    if _is_notable(found.text):
        return True
    words = language.read(_spaced(text))
    punctuated = text.rstrip().endswith(("!", "?", "."))
    if words.human < 2 or not (words.small or words.personal or words.foreign or punctuated):
        return False
    return bool(fits("messages.teasing_names", name) or words.personal or punctuated or text[0].isupper())


def _best(original: str, candidates: Iterable[Decoded]) -> Decoded | None:
    readable = [found for found in candidates if _is_readable(found, original)]
    best = max(readable, key=_clarity, default=None)
    return None if best is None or _tells_a_credential(best.text) else best


def _clarity(found: Decoded) -> int:
    known, letters = language.english(found.text)
    return known - (letters - known)


def _is_readable(found: Decoded, original: str) -> bool:
    text, steps = found.text, [step for step in found.steps if step != "escapes"]
    enciphered = bool(steps) and steps[-1] in CIPHERS
    if enciphered and not _WORDY(text):
        return False
    if "escapes" in found.steps and (_LINK.match(text) or text.startswith(("/", "{", "["))):
        return False  # escapes are at home in URLs and JSON
    known, letters = language.english(text)
    if enciphered:
        if known < MIN_LENGTH and "://" not in text and "@" not in text:
            return False
        if known <= 1.5 * language.english(original).known and known:
            return False
        if _is_notable(text) and not _is_notable(text[::-1] if steps[-1] == "reversed" else original):
            return True
        return known >= max(MIN_LENGTH, 0.65 * letters) and language.read(_spaced(text)).human > 0
    if _is_notable(text):
        return True
    words = language.read(_spaced(text))
    return (words.human >= 1 and known >= max(5, 0.6 * letters)) or (words.human >= 2 and words.purity >= 0.3)


def _is_notable(text: str) -> bool:
    """Whether it is a find in any language: an advert, a video, an injection joke, a picture or a face."""
    patterns = [f"finds.injections.{kind}" for kind in lexicon.table("finds")["injections"]]
    if any(pattern(path).search(text) for path in ("finds.recruiting.phrases", "eggs.faces", *patterns)):
        return True
    links = _LINK.findall(text[: language.MAX_LENGTH])
    wanted = pattern("finds.recruiting.job_link"), pattern("finds.links.video")
    return any(each.search(link) for link in links for each in wanted) or bool(language.pictures(text))


def _tells_a_credential(text: str) -> bool:
    text = _LINK.sub(" ", text)
    named = pattern("messages.credential_words").search(text)
    return bool(pattern("messages.credential").search(text) or (named and _CODE_WORD(text)))


def _spaced(text: str) -> str:
    return text if " " in text else re.sub("[-_]", " ", text)
