"""The terms that every kind of run has."""

import re
from collections.abc import Mapping

from analysis.base import Query
from analysis.query.parser import Value
from analysis.query.terms import Term
from analysis.query.values import compared, one_of, text_in
from analysis.registry import module_of
from core.outcomes import Outcome
from core.store.connections import Document


def text_term(name: str, field: str, example: str, help_text: str, unrecorded: Document | None = None) -> Term:
    """A term for a piece of one field's text, or after = for the whole of it."""
    return Term(name, example, help_text, lambda value, _: {field: text_in(value)}, unrecorded)


def number_term(name: str, field: str, example: str, help_text: str) -> Term:
    """A term that compares one field with a whole number. `none` is a result without the field."""

    def condition(value: Value, _query: Query) -> Document:
        return {field: None if value.text.lower() == "none" else compared(value.text)}

    return Term(name, example, help_text, condition)


def choice_term(name: str, example: str, help_text: str, choices: Mapping[str, Document]) -> Term:
    """A term with a filter for each word of a closed list."""
    return Term(name, example, help_text, lambda value, _: choices[one_of(value.text, choices)])


def _status(value: Value, _query: Query) -> Document:
    if found := re.fullmatch(r"([1-9])xx", value.text, re.IGNORECASE):
        return {"status": {"$gte": int(found[1]) * 100, "$lt": int(found[1]) * 100 + 100}}
    try:
        return {"status": compared(value.text)}
    except ValueError:
        raise ValueError(f"'{value.text}' is not a status. Write it as 404, 4xx, >=500 or 301..308") from None


STATUS = Term("status", "status:4xx", "The HTTP status: 404, 4xx, >=500 or 301..308.", _status)
OUTCOME = Term(
    "outcome",
    "outcome:timeout",
    f"How the request ended: {', '.join(reversed(Outcome))}.",
    lambda value, _: {"outcome": one_of(value.text, Outcome)},
)
URL = text_term("url", "url", "url:/blog/", "Text in the URL, in any case. url:=URL is that very URL.")
TITLE = text_term(
    "title", "title", 'title:"not found"', 'Text in the title, in any case. title:="Home" is the whole title.'
)
ERROR = text_term("error", "error", "error:certificate", "Text in the error message, in any case.")
TYPE = text_term("type", "content_type", "type:image/", "Text in the media type.")
BYTES = number_term("bytes", "bytes", "bytes:>500000", "The size of the body.")
MS = number_term("ms", "elapsed_ms", "ms:>2000", "The milliseconds that the answer took.")
TERMS = [STATUS, OUTCOME, URL, TITLE, ERROR]


def terms_of(kind: str) -> list[Term]:
    """The terms of a kind of job, in the order in which help lists them."""
    module = module_of(kind, "terms")
    return list(module.TERMS) if module else TERMS
