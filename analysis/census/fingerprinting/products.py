"""Reads what a Server header calls itself, whether or not a rule knows it."""

import re
from functools import lru_cache

from trawl.analysis.query import versions

MAX_LENGTH = 100
_PRODUCT = re.compile(rf"([^/(,]*?)(?:[/ ]v?{versions.PATTERN}|\s*[/(,]|$)", re.ASCII | re.IGNORECASE).match


@lru_cache(maxsize=5000)
def product_of(server: str) -> tuple[str, str | None]:
    """The first product, which may be empty, and its version."""
    found = _PRODUCT(server[:MAX_LENGTH])
    return (found[1], found[2]) if found else ("", None)
