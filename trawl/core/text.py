"""Keeps remote text inert where a person will look at it."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

# Controls, line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile(_UNSAFE.pattern.replace("\x00-\x1f", ""))
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FORMULA_START = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")


def printable(text: str) -> str:
    """Spell out whatever could drive a terminal, as in `\\x1b`."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def to_json(value: Any, indent: int | None = None) -> str:
    """Readable JSON in which nothing can drive a terminal. Moments are written in UTC."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, default=timestamp)
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds")[:19] + "Z"


def spreadsheet_cell(text: str) -> str:
    """Stop a spreadsheet from reading a cell as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_START) else text


def for_xml(text: str, replacement: str = "") -> str:
    """The text without the characters that XML cannot hold, even escaped."""
    return _NOT_XML.sub(replacement, text)


def last_line(text: str) -> str:
    """The last line of a text, which in a traceback is the error."""
    return text.strip().rpartition("\n")[2]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a small table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def by_reason(reasons: Iterable[tuple[str, Iterable[str]]]) -> list[tuple[str, str]]:
    """Given names, each with its reasons, say each reason once, with the names that have it."""
    names: dict[str, list[str]] = {}
    for name, own in reasons:
        for reason in own:
            names.setdefault(reason, []).append(name)
    return [
        (reason, ", ".join(each) if len(each) <= 3 else f"{each[0]} and {len(each) - 1:,} others")
        for reason, each in names.items()
    ]
