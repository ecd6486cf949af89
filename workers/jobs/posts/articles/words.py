"""The word lists and patterns of words.toml."""

import re
import tomllib
from importlib.resources import files
from typing import Any

_ALL = tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))
META: dict[str, list[str]] = _ALL["meta"]
SELECTORS: dict[str, str] = _ALL["selectors"]
PATTERNS = {name: re.compile(pattern) for name, pattern in _ALL["patterns"].items()}
HTML: dict[str, Any] = _ALL["html"]
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1f\xad\u200b\ufeff\ud800-\udfff\ufffe\uffff]")


def key(text: str) -> str:
    """A form that is equal for texts that differ only in case, spacing and punctuation."""
    return " ".join(re.findall(r"\w+", text.casefold()))


def tidy(text: str, longest: int = 5000) -> str:
    """One line that can be stored."""
    return " ".join(_UNSEEN.sub("", text[:longest]).split())
