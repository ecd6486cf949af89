"""What a rule is, whichever file it came from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from trawl.analysis.census.fingerprinting.patterns import Pattern

CERTAIN = 100
# The fields of a record that each kind of evidence is read from.
EVIDENCE = {
    "header": ("headers",),
    "cookie": ("headers",),
    "cname": ("cname",),
    "url": ("url",),
    "issuer": ("tls.issuer", "tls.issuer_org"),
    "meta": ("page.meta",),
    "script": ("page.scripts.src", "url"),
    "href": ("page.links",),
    "html": ("page.html",),
}
# The kinds that a record may lack, each with the name of what it then lacks.
OPTIONAL = {"cname": "cname", "issuer": "issuer", **dict.fromkeys(("meta", "script", "href", "html"), "page")}


class Sign(NamedTuple):
    """One thing that gives a technology away."""

    evidence: str  # a key of EVIDENCE
    name: str  # of the header, cookie or meta element, in lower case. In a cookie's, * stands for anything
    pattern: Pattern
    confidence: int = CERTAIN
    adds_up: bool = True  # or only the best of its technology's such signs counts


class Implied(NamedTuple):
    name: str
    confidence: int = CERTAIN
    version: str | None = None


@dataclass
class Rule:
    name: str
    categories: list[str] = field(default_factory=list)
    signs: list[Sign] = field(default_factory=list)
    implies: list[Implied] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    # If either is given, the rule counts only beside one of these technologies, or one of these categories.
    requires: list[str] = field(default_factory=list)
    requires_category: list[str] = field(default_factory=list)
    is_protocol: bool = False  # a site may announce it, but only a test would show that it is not spoken
    is_cdn: bool = False  # it stands in front of whole sites


class RuleSet(NamedTuple):
    rules: list[Rule]
    version: str = ""  # a hash of a user's files
    notes: tuple[str, ...] = ()  # what of the source cannot be used
