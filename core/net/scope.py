"""Which URLs a crawl follows."""

import fnmatch
import glob
import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from core.net import urls


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tests URLs. A pattern with `*` must match all of one, or all after its scheme or host; any other, a part."""
    globs = [each.replace("?", "[?]") if "*" in each else f"*{glob.escape(each)}*" for each in patterns]
    match = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)").match

    def matches(url: str) -> bool:
        forms = [url, url.partition("://")[2], urls.target_of(url)]
        return any(map(match, forms)) or ("%" in url and any(match(unquote(form)) for form in forms))

    return matches
