"""Reads the values of terms into conditions on one field. Each function refuses a value by raising ValueError."""

import difflib
import re
from collections.abc import Callable, Iterable

from core.store.connections import Document

_OPERATORS = {"<=": "$lte", ">=": "$gte", "<": "$lt", ">": "$gt", "=": "$eq", "": "$eq"}
_COMPARISON = re.compile(r"(<=|>=|<|>|=|)(.*)", re.DOTALL).fullmatch
_WHOLE = re.compile(r"\d{1,15}", re.ASCII).fullmatch


def containing(text: str) -> Document:
    """The text anywhere in a field, in any case."""
    return {"$regex": re.escape(text), "$options": "i"}


def whole_number(text: str) -> int:
    if not _WHOLE(text):
        raise ValueError(f"'{text}' is not a whole number. Write it as 3, <3, >=3 or 3..10, with no separators")
    return int(text)


def compared(text: str, read: Callable[[str], object] = whole_number) -> Document:
    """One of 3, <3, <=3, >3, >=3 and 3..10, which includes both ends."""
    first, dots, last = text.partition("..")
    if dots:
        return {"$gte": read(first), "$lte": read(last)}
    found = _COMPARISON(text)
    assert found  # it fits any text
    return {_OPERATORS[found[1]]: read(found[2])}


def one_of(text: str, choices: Iterable[str]) -> str:
    """The word from a closed list that is meant, whatever its case, and with - and _ alike."""
    by_key = {_key(choice): str(choice) for choice in choices}
    if _key(text) in by_key:
        return by_key[_key(text)]
    close = difflib.get_close_matches(_key(text), by_key, n=3, cutoff=0.4) if len(by_key) > 25 else by_key
    listed = ", ".join(by_key[key] for key in close)
    raise ValueError(f"'{text}' is not known here" + (f". Try one of: {listed}" if listed else ""))


def yes_or_no(text: str) -> bool:
    return one_of(text, ("yes", "no")) == "yes"


def _key(text: str) -> str:
    return text.casefold().replace("_", "-")
