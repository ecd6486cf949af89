"""A sign's regular expression, translated from JavaScript's dialect, and the version that it reads."""

import re
import time
from functools import cached_property
from typing import Any, NamedTuple

MAX_VERSION = 32  # characters; anything longer is no version
TIMEOUT = 0.2  # seconds for one search by a user's pattern
# A user's pattern is switched off when its searches have taken this much CPU time, plus so much for each search.
ALLOWANCE, ALLOWANCE_PER_SEARCH = 1.0, 0.001

_GROUP = re.compile(r"\\(\d)")
_TERNARY = re.compile(r"\\(\d)\?([^:]*):(.*)")


class Pattern:
    """A pattern of Trawl's own. Case is ignored, and the version is the first group that matched."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._translated, self.literals = translate(source)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._translated, re.IGNORECASE | re.ASCII)

    def version_in(self, text: str) -> str | None:
        """The version that a text shows: empty if it shows none, and None if it does not match."""
        found = self._compiled.search(text)
        return found and _checked(next(filter(None, found.groups()), ""))


class UserPattern(Pattern):
    """A user's pattern, with a version template. Its time is limited. Raises ValueError if it does not compile."""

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


MAX_LENGTH = 5000
MAX_UNROLLED = 20_000  # counted repeats are written out when a pattern is compiled, and nested ones multiply

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|\d+|.)"
_TOKENS = re.compile(
    rf"{_ESCAPE} | \[(?:\\.|[^\]\\])*+\] | \(\?(?:<\w+>|<?[=!]|:) | (?:\{{\d{{1,9}}(?:,\d{{0,9}})?\}}|[*+?])\?? | .",
    re.VERBOSE | re.DOTALL | re.ASCII,
).findall
_MEMBERS = re.compile(rf"{_ESCAPE}|.", re.DOTALL | re.ASCII).findall
_SETS = frozenset(rf"\{letter}" for letter in "dDsSwW")
_SAME_ESCAPES = _SETS | {rf"\{letter}" for letter in "bfnrtv"}
_WHOLE = {"[^]": r"[\s\S]", "[]": "(?!)", "$": r"\Z", r"\B": r"\B"}


class _Translated(NamedTuple):
    source: str
    literals: tuple[str, ...]  # in lower case: every text that matches holds one of them. One may be empty


def translate(pattern: str) -> _Translated:
    """Turn a JavaScript pattern into Python's. Raises ValueError for a pattern that is too large to compile."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
    tokens = _TOKENS(pattern)
    if _unrolled_size(tokens) > MAX_UNROLLED:
        raise ValueError(f"its counted repeats come to more than {MAX_UNROLLED:,}")
    return _Translated("".join(map(_token, tokens)), _literals(tokens))


def _token(token: str) -> str:
    if token in _WHOLE:
        return _WHOLE[token]
    if token.startswith("\\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith("\\") and len(token) > 1:
        return _escape(token)
    if token.startswith("[") and len(token) > 1:
        return _class(token)
    if token.startswith("(?<") and token.endswith(">"):
        return f"(?P{token[2:]}"
    return f"\\{token}" if token in "{}" else token


def _escape(token: str) -> str:
    """Translate an escape. In JavaScript, an escape with no meaning is the character itself."""
    if token in _SAME_ESCAPES or token[1].isdigit() or (len(token) > 2 and token[1] in "ux"):
        return token
    return re.escape(chr(ord(token[2]) % 32) if token[1] == "c" and len(token) > 2 else token[1:])


def _class(token: str) -> str:
    opening = "[^" if token.startswith("[^") else "["
    members = _MEMBERS(token[len(opening) : -1])
    parts = []
    for before, member, after in zip(["", *members], members, [*members[1:], ""], strict=False):
        if member == "-" and before and after and before not in _SETS and after not in _SETS:
            parts.append("-")
        else:
            parts.append(_escape(member) if len(member) > 1 else re.escape(member))
    return f"{opening}{''.join(parts)}]"


def _is_quantifier(token: str) -> bool:
    return token[0] in "*+?" or (token[0] == "{" and len(token) > 1)


def _unrolled_size(tokens: list[str]) -> int:
    sizes, last = [0], 0  # of each open group; of the atom before
    for token in tokens:
        if token[0] == "(":
            sizes.append(0)
        elif _is_quantifier(token):
            least = int(token.strip("{}?").partition(",")[0]) if token[0] == "{" else 2 if token[0] == "+" else 1
            sizes[-1] += last * max(0, least - 1)
        else:
            last = sizes.pop() if token == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)


def _literals(tokens: list[str]) -> tuple[str, ...]:
    """The longest run of plain characters in each outermost branch."""
    longest, runs, depth = [], [""], 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token == "|" and not depth:
            longest.append(max(runs, key=len))
            runs = [""]
            continue
        plain = (
            token not in "^$.)" if len(token) == 1 else len(token) == 2 and token[0] == "\\" and not token[1].isalnum()
        )
        if _is_quantifier(token):
            runs[-1:] = [runs[-1][:-1], ""]
        elif plain and not depth and token.isascii():
            runs[-1] += token[-1].lower()
        else:
            runs.append("")
    longest.append(max(runs, key=len))
    return tuple(longest) if all(longest) else ("",)
