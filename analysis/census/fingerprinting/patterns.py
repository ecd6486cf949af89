"""A sign's regular expression, and the version that it reads."""

import re
import time
from functools import cached_property
from typing import Any

from trawl.analysis.census.fingerprinting.dialect import translate

MAX_VERSION = 32  # characters; anything longer is no version
TIMEOUT = 0.2  # seconds for one search by a user's pattern
# A user's pattern is switched off when its searches have taken this much CPU time, plus so much for each search.
ALLOWANCE, ALLOWANCE_PER_SEARCH = 1.0, 0.001

_GROUP = re.compile(r"\\(\d)")
_TERNARY = re.compile(r"\\(\d)\?([^:]*):(.*)")


class Pattern:
    """One of Trawl's own. Case is ignored, and the version is the first group that matched."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._translated, self.literals = translate(source)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._translated, re.IGNORECASE | re.ASCII)

    def version_in(self, text: str) -> str | None:
        """None if the text does not match; empty if it shows no version."""
        found = self._compiled.search(text)
        return found and _checked(next(filter(None, found.groups()), ""))


class UserPattern(Pattern):
    """A user's, with a version template. Its time is limited. Raises ValueError if it does not compile."""

    def __init__(self, source: str, template: str = "") -> None:
        import regex

        super().__init__(source)
        self.timeouts, self._spent, self._template = 0, 0.0, template
        try:
            self._search = regex.compile(self._translated, regex.I | regex.ASCII | regex.V0, cache_pattern=False).search
        except regex.error as error:
            raise ValueError(error.msg) from None
        except (RecursionError, OverflowError):
            raise ValueError("it is nested too deeply") from None

    @property
    def switched_off(self) -> bool:
        return self._spent > ALLOWANCE

    def version_in(self, text: str) -> str | None:
        if self.switched_off:
            return None
        began = time.thread_time()
        try:
            found = self._search(text, timeout=TIMEOUT)
        except (TimeoutError, MemoryError):
            self.timeouts += 1
            found = None
        self._spent += time.thread_time() - began - ALLOWANCE_PER_SEARCH
        self._spent = max(self._spent, -ALLOWANCE)  # a long calm does not buy a long hang
        return found and _checked(_filled(self._template, found))


def _filled(template: str, found: Any) -> str:
    r"""`\1` is the first group, and `\1?a:b` is `a` if that group matched something, and otherwise `b`."""

    def group(mention: re.Match[str]) -> str:
        number = int(mention[1])
        return (found[number] or "") if number < len(found) else ""

    chosen = _TERNARY.sub(lambda ternary: ternary[2] if group(ternary) else ternary[3], template)
    return _GROUP.sub(group, chosen)


def _checked(version: str) -> str:
    version = version.strip(" .")
    return version if len(version) <= MAX_VERSION else ""
