"""Reads the punctuation of a pasted title as punctuation, where the query language would give it a meaning."""

import re
from collections.abc import Collection

from trawl.analysis.query.parser import quote
from trawl.core.blogs.words import words

_TOKEN = re.compile(r'(?:(?<!\d)"(?:\\.|[^"\\])*"|“[^”"]*[”"]|\S)+')
_TERM = re.compile(r"-?([a-z]+):").match
_PUNCTUATION = re.compile(
    r"""(?<!:):$ | ,$  # before a space
    | (?<=[g-zG-Z]):: | ::(?=[g-zG-Z])  # as in std::vector, and in no IPv6 address
    """,
    re.VERBOSE,
)
_UNOPENED = re.compile(r'^([^"“]+)["“](?=\W*$)')  # as in 27", or at the end of „a quotation“


def without_punctuation(text: str, term_names: Collection[str]) -> str:
    """A query in which a comma or a colon before a space, and a lone dash, are spaces. Each word keeps its place."""

    def plain(found: re.Match[str]) -> str:
        token = found[0]
        if (term := _TERM(token)) and term[1] in term_names:
            return token
        if not words(token):
            return " " * len(token)
        return _UNOPENED.sub(r"\1 ", _PUNCTUATION.sub(lambda sign: " " * len(sign[0]), token))

    return _TOKEN.sub(plain, text) if words(text) else text


def literally(title: str) -> str:
    """A query for the words of a title, of which none is a term, an operator or a negation."""
    return " ".join(quote(word.rstrip("*"), always=True) for word in title.split() if words(word))
