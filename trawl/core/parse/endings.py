"""Says why a feed or a sitemap ends before its end."""

import re

from trawl.core.text import printable

_TAIL = 20_000  # characters, which leaves room for a stack trace
_TAG = re.compile(r"<[^<>]*>")
_PHP_ERROR = re.compile(r"\b(?:Fatal error|Parse error): +\S.{0,150}|There has been a critical error")


def php_error(text: str) -> str | None:
    """The message with which PHP, or WordPress for it, gave up near the end of a text."""
    found = _PHP_ERROR.search(_TAG.sub("", text[-_TAIL:]))
    return f"ends in a PHP error ({printable(' '.join(found[0].split()))})" if found else None


def cut_off(rest: str) -> str:
    """Say that a file is unfinished, in words that follow its URL. `rest` follows its last complete entry."""
    return php_error(rest) or "is cut off"
