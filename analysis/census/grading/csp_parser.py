"""Parses a Content Security Policy as CSP Level 3 says, and tells which sources are in force for a kind of load."""

import re

from trawl.analysis import lexicon

_RULES = lexicon.table("csp")
RESTRICTING = frozenset(_RULES["directives"]["restricting"])
DIRECTIVES = RESTRICTING | frozenset(_RULES["directives"]["other"])
_HEADER_ONLY = frozenset(_RULES["directives"]["header_only"])
_FALLBACKS: dict[str, list[str]] = {name: [name, *others] for name, others in _RULES["fallbacks"].items()}
_NONCE_OR_HASH = re.compile(r"'(?:nonce|sha256|sha384|sha512)-[a-z0-9+/_-]+={0,2}'").search


class Policy:
    """One policy. A header holds several if it is repeated or has commas, and a load must pass them all."""

    def __init__(self, text: str, in_meta: bool = False) -> None:
        self.written: dict[str, str] = {}  # each known directive's value, in lower case
        self.repeated: list[str] = []
        self.unknown: list[str] = []
        self.misplaced: list[str] = []  # in a meta element, where they have no effect
        self.sources: dict[str, frozenset[str]] = {}
        for directive in text.lower().split(";"):
            if not (words := directive.split()):
                continue
            name = words[0]
            if name not in DIRECTIVES:
                self.unknown.append(name)
            elif in_meta and name in _HEADER_ONLY:
                self.misplaced.append(name)
            elif name in self.written:
                self.repeated.append(name)
            else:
                self.written[name] = directive
                self.sources[name] = frozenset(words[1:])

    def in_force(self, load: str) -> tuple[str, frozenset[str]] | None:
        """The directive that governs a kind of load, and the sources that browsers heed. None if all is allowed."""
        for name in _FALLBACKS.get(load) or (load,):
            if (sources := self.sources.get(name)) is None:
                continue
            if "'strict-dynamic'" in sources and load.startswith("script"):
                return name, frozenset(each for each in sources if each[0] == "'") - {"'self'", "'unsafe-inline'"}
            if "'unsafe-inline'" in sources and self.has_nonce_or_hash(name):
                return name, sources - {"'unsafe-inline'"}
            return name, sources
        return None

    def has_nonce_or_hash(self, directive: str) -> bool:
        return bool(_NONCE_OR_HASH(self.written[directive]))


def parse(text: str, in_meta: bool = False) -> list[Policy]:
    return [Policy(each, in_meta) for each in text.split(",")]
