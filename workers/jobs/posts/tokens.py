"""Knows a URL that holds a token, and so must not be told to the Wayback Machine unasked."""

import re
from urllib.parse import parse_qsl, unquote

from trawl.values import urls

_SECRET_NAME = re.compile(r"token|key$|secret|pass|pwd|auth(?!or)|sig|session|jwt|login|access|^(k|t|sid|code)$", re.I)
_SECRET_FOLDER = re.compile(r"/(private|token|key|auth|secret)/[^/]", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
_MIXED_CASE = re.compile(r"(?=.*[a-z][A-Z])(?=.*[0-9])[\w-]{16,}", re.ASCII)


def has_token(url: str) -> bool:
    """Whether knowing the URL may be all that it takes to read a members' feed. A doubt counts as yes."""
    path, _, query = urls.target_of(url).partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    if _SECRET_FOLDER.search(path) or any(_SECRET_NAME.search(name) for name, _ in pairs):
        return True
    return any(map(_is_random, re.split(r"[/?&=;.]", unquote(urls.target_of(url)))))


def _is_random(part: str) -> bool:
    has_digits = (word for word in _LONG_WORD.findall(part) if re.search(r"[0-9]", word) and not word.isdigit())
    return bool(_UUID.search(part) or _MIXED_CASE.fullmatch(part) or any(has_digits))
