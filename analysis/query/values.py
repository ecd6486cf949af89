"""Reads the values of terms into conditions on one field. Each function refuses a value by raising ValueError."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

from trawl.analysis.query.parser import Value
from trawl.core.store.connections import Document

MAX_LISTED = 20  # choices that a refusal names
_SIGNS = {"<=": "$lte", ">=": "$gte", "<": "$lt", ">": "$gt", "=": "$eq", "": "$eq"}
OPERATORS = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge, "$eq": operator.eq}
_COMPARISON = re.compile(r"(<=|>=|<|>|=|)(.*)", re.DOTALL).fullmatch
_WHOLE = re.compile(r"\d{1,15}", re.ASCII).fullmatch


def containing(text: str) -> Document:
    """The text anywhere in a field, in any case."""
    return {"$regex": re.escape(text), "$options": "i"}


def text_in(value: Value) -> object:
    """TEXT anywhere in a field, in any case; or =TEXT, the whole field exactly. Nothing after = is a missing field."""
    if value.plain.startswith("="):
        return value.text[1:] or {"$in": ["", None]}
    if "*" in value.plain:
        raise ValueError("there is no wildcard here, since text is found anywhere. Leave the * out, or quote it")
    if value.plain.startswith("!="):
        raise ValueError("there is no !=. To leave something out, put - before the term")
    if is_comparison(value.plain):
        raise ValueError("this is text, which has no less or greater. Quote it to look for these very characters")
    return containing(value.text)


def is_comparison(plain: str) -> bool:
    """Whether a value ends like one, outside quotes."""
    return bool(re.search(r"[<>]=?\d[\d.]*$", plain))


def whole_number(text: str) -> int:
    if not _WHOLE(text):
        raise ValueError(f"'{text}' is not a whole number. Write it as 3, <3, >=3 or 3..10, with no separators")
    return int(text)


def compared(text: str, read: Callable[[str], Any] = whole_number) -> Document:
    """Read a comparison: 3, <3, <=3, >3, >=3, or 3..10, which includes both ends."""
    first, dots, last = text.partition("..")
    if dots:
        if not (first and last):
            raise ValueError(f"a range has two ends. For one, write {f'>={first}' if first else f'<={last}'}")
        if read(first) > read(last):
            raise ValueError(f"this range ends before it begins. Write it as {last}..{first}")
        return {"$gte": read(first), "$lte": read(last)}
    if text.startswith(("=<", "=>")):
        raise ValueError(f"write it as {text[1]}={text[2:].removeprefix('=')}")
    if text.startswith("!"):
        raise ValueError("there is no !=. To leave something out, put - before the term")
    found = _COMPARISON(text)
    assert found  # it fits any text
    return {_SIGNS[found[1]]: read(found[2])}


def within(bounds: Document, least: int, most: float = math.inf) -> Document:
    """The bounds of `compared`, if a whole number from `least` to `most` can meet them."""
    lowest = max(least, bounds.get("$eq", least), bounds.get("$gte", least), bounds.get("$gt", least - 1) + 1)
    highest = min(most, bounds.get("$eq", most), bounds.get("$lte", most), bounds.get("$lt", most + 1) - 1)
    if lowest > highest:
        span = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"nothing can match this: the number is always {span}")
    return bounds


def one_of(text: str, choices: Iterable[str]) -> str:
    """The word from a closed list that is meant, whatever its case, and with - and _ alike."""
    by_key = {loosely(choice): str(choice) for choice in choices}
    if loosely(text) in by_key:
        return by_key[loosely(text)]
    close = list(by_key)
    if len(close) > MAX_LISTED:
        alike = difflib.get_close_matches(loosely(text), by_key, cutoff=0.7)
        close = list(dict.fromkeys([*alike, *(key for key in by_key if loosely(text) in key)]))[:MAX_LISTED]
    listed = ", ".join(by_key[key] for key in close)
    raise ValueError(f"'{text}' is not known here" + (f". Try one of: {listed}" if listed else ""))


def loosely(text: str) -> str:
    """Text as `one_of` compares it."""
    return text.casefold().replace("_", "-")
