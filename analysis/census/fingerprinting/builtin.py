"""Reads Trawl's own rules from analysis/data/technologies.toml, which describes its format."""

from analysis import lexicon
from analysis.census.fingerprinting.patterns import Pattern
from analysis.census.fingerprinting.rules import CERTAIN, Implied, Rule, RuleSet, Sign
from core.store.connections import Document

ALLOWED_IN_CSP = 50  # the confidence of a vendor that a site allows, and may not use
_VERSION = r"(\d+(?:\.\d+)*[a-z]?(?![a-z\d]))"


def builtin_rules() -> RuleSet:
    rules = [
        _rule(name, category, fields)
        for category, named in lexicon.table("technologies").items()
        for name, fields in named.items()
    ]
    return RuleSet(rules, lexicon.version_of(__package__, "technologies"))


def _rule(name: str, category: str, fields: Document) -> Rule:
    def sign(evidence: str, key: str = "", pattern: str = "", confidence: int = CERTAIN) -> Sign:
        return Sign(evidence, key.lower(), Pattern(pattern.replace("<V>", _VERSION)), confidence)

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
            signs.append(sign("header", "content-security-policy", value, ALLOWED_IN_CSP))
            signs.append(sign("header", "content-security-policy-report-only", value, ALLOWED_IN_CSP))
        elif key not in ("has", "cookies", "implies"):
            signs.append(sign("header", key, value))
    return Rule(name, [category], signs, [Implied(each) for each in fields.get("implies", ())])
