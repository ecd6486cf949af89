"""Which URLs a crawl follows."""

import fnmatch
import glob
import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from trawl.values import urls


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Make a test of URLs. A pattern with `*` must match all, or all after the scheme or host; any other, a part."""
    match = compiled(patterns)
    return lambda url: any(map(match, forms(url)))


def compiled(patterns: Sequence[str]) -> Callable[[str], object]:
    """Make a test of one form of a URL."""
    globs = [each.replace("?", "[?]") if "*" in each else f"*{glob.escape(each)}*" for each in patterns]
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)").match


def forms(url: str) -> list[str]:
    """What a pattern is compared with: a URL, all after its scheme and all after its host; each also decoded."""
    parts = [url, url.partition("://")[2], urls.target_of(url)]
    return [*parts, *map(unquote, parts)] if "%" in url else parts
