"""Joins the detectors' hints into one PCRE pattern, which MongoDB runs over every id without a JIT compiler."""

import re
from collections import defaultdict
from collections.abc import Iterator

_ATOMS = re.compile(r"\\.|\[(?:\\.|[^]])+]|.").findall
_COMMONEST = [" ", r"\.", "h", "-", "=", "/", ":", "_"]  # in header values


def screen(hints: list[str], dull: str) -> str:
    """Matches where one of the hints does, outside the stretches that `dull` matches.

    PCRE tries branches in turn. So those that begin alike share that beginning, the commonest ones come first, and
    (*PRUNE) saves trying the others. No two beginnings may therefore overlap; a class such as [=:] is taken apart.
    """
    rests = defaultdict(list)
    for first, rest in _branches(dull):
        rests[first].append(f"{rest}(*SKIP)(*FAIL)")
    for first, rest in _branches("|".join(hints)):
        rests[first].append(rest)
    firsts = [first for first in dict.fromkeys([*_COMMONEST, *sorted(rests)]) if first in rests]
    return "|".join(f"{first}(*PRUNE)(?:{'|'.join(dict.fromkeys(rests[first]))})" for first in firsts)


def _branches(pattern: str) -> Iterator[tuple[str, str]]:
    """Each one's first character, and its rest."""
    depth = 0
    branches: list[list[str]] = [[]]
    for atom in _ATOMS(pattern):
        depth += (atom == "(") - (atom == ")")
        if atom == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(atom)
    for first, *rest in branches:
        listed = first.startswith("[") and not first.startswith("[^")
        for character in _ATOMS(first[1:-1]) if listed else [first]:
            yield character, "".join(rest)
