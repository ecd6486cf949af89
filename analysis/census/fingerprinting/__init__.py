"""The technologies that a site runs on, as a function of its stored record and a set of rules."""

from functools import cache
from pathlib import Path

from trawl.analysis.census.fingerprinting.fingerprints import Fingerprints, Technology
from trawl.analysis.census.fingerprinting.rules import builtin_rules
from trawl.analysis.census.fingerprinting.wappalyzer import read_rules

__all__ = ["Fingerprints", "Technology", "load"]


def load(*paths: Path) -> Fingerprints:
    """Trawl's own rules, and those at each path in Wappalyzer's format. Raises `InputError` for a bad file."""
    return Fingerprints(builtin_rules(), *map(read_rules, paths)) if paths else _builtin()


@cache
def _builtin() -> Fingerprints:
    return Fingerprints(builtin_rules())
