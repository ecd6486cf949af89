"""Hides secrets and cookie values."""

import re
from functools import cache
from typing import Any

from analysis import lexicon

MASK = "********"


@cache
def _shapes() -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in lexicon.table("secrets")["shapes"].values()]


def mask(text: str) -> str:
    """The text without its secrets."""
    for shape in _shapes():
        for found in reversed(list(shape.finditer(text))):
            start, end = found.span("secret" if shape.groups else 0)
            text = text[:start] + MASK + text[end:]
    return text


def public(value: Any) -> Any:
    """A record, or any part of one, without secrets and cookie values."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: public(each) for key, each in value.items()}
    if isinstance(value, list):
        if len(value) == 2 and str(value[0]).lower() == "set-cookie":
            return [value[0], re.sub(r"=[^;]+", f"={MASK}", mask(value[1]), count=1)]
        return [public(each) for each in value]
    return value
