"""Reads Trawl's own rules from analysis/data/technologies.toml, which describes its format."""

from trawl.analysis import lexicon
from trawl.analysis.census.fingerprinting.patterns import Pattern
from trawl.analysis.census.fingerprinting.rules import CERTAIN, Implied, Rule, RuleSet, Sign
from trawl.analysis.query import versions
from trawl.core.store.connections import Document

WEAK = 50  # the confidence of a sign that other software shows too, or of a vendor that a site's CSP only allows
_NO_PATTERNS = ("has", "cookies", "implies", "weak", "cdn", "protocol")


def builtin_rules() -> RuleSet:
    rules = [
        _rule(name, category, fields)
        for category, named in lexicon.table("technologies").items()
        for name, fields in named.items()
    ]
    return RuleSet(rules)


def _rule(name: str, category: str, fields: Document) -> Rule:
    def sign(evidence: str, key: str = "", pattern: str = "", confidence: int = CERTAIN) -> Sign:
        confidence = WEAK if key in fields.get("weak", ()) else confidence
        return Sign(evidence, key.lower(), Pattern(pattern.replace("<V>", versions.PATTERN)), confidence, adds_up=False)

    signs = [sign("header", header) for header in fields.get("has", ())]
    signs += [sign("cookie", cookie) for cookie in fields.get("cookies", ())]
    for key, value in fields.items():
        if key in ("cname", "script", "href", "html"):
            signs.append(sign(key, "", value))
        elif key == "generator":
            signs.append(sign("meta", key, value))
        elif key == "meta":
            signs += [sign("meta", *each) for each in value.items()]
        elif key == "csp":
            signs.append(sign("header", "content-security-policy", value, WEAK))
            signs.append(sign("header", "content-security-policy-report-only", value, WEAK))
        elif key not in _NO_PATTERNS:
            signs.append(sign("header", key, value))
    implies = [Implied(each) for each in fields.get("implies", ())]
    return Rule(name, [category], signs, implies, is_protocol="protocol" in fields, is_cdn="cdn" in fields)
