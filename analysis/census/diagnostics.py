"""Tells the error message of a proxy or a framework from a joke. Both are English sentences."""

import re

from trawl.analysis import language, lexicon
from trawl.analysis.lexicon import fits, pattern

MIN_PLAYFUL = 0.3  # of a joke's words, leaving out the small ones
_WORDS = re.compile(r"[A-Za-z]{3,}").findall


def is_diagnostic(name: str, value: str) -> bool:
    """Whether it reports trouble, by its words or its name, and hardly uses a word that such reports do not."""
    if pattern("errors.speaker").search(value) and not pattern("errors.admitted").search(f"{name} {value}"):
        return False
    words = language.read(value)
    scolds = words.technical and pattern("errors.rules").search(value) and not pattern("errors.chat").search(value)
    if not (scolds or fits("errors.names", name) or pattern("errors.trouble").search(value)):
        return False
    plain = language.inflected("error_words")
    playful = [
        word
        for word in words.everyday
        if word not in plain and not pattern("errors.formal").search(word) and not pattern("errors.trouble").match(word)
    ]
    small = lexicon.words("small_words") | lexicon.words("personal_words")
    content = sum(word.lower() not in small for word in _WORDS(value))
    return not words.foreign and len(playful) < MIN_PLAYFUL * max(content, 1)


def is_error_code(name: str, value: str) -> bool:
    """Whether both the name and a value that is no prose report trouble, as in `X-Squid-Error: ERR_DNS_FAIL 0`."""
    return bool(fits("errors.names", name) and pattern("errors.trouble").search(value.replace("_", " ")))
