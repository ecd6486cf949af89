"""Compares two content security policies."""

from collections.abc import Callable, Sequence

from trawl.analysis import lexicon, noise
from trawl.analysis.census import grading
from trawl.analysis.census.grading.csp import csp_of
from trawl.analysis.census.grading.csp_findings import ANY_HOST
from trawl.analysis.census.grading.csp_parser import parse
from trawl.analysis.changes import BETTER, NEUTRAL, WORSE, Change, direction_of, listing

CSP = "content-security-policy"
_SLIPS = {"repeated-directive", "ignored-in-meta", "unknown-directive"}
_OPEN = ANY_HOST | {"'unsafe-inline'", "'unsafe-eval'"}
_LOADS = (*lexicon.table("csp")["fallbacks"], "frame-ancestors", "form-action", "base-uri")
_REPORTING = ("report-uri", "report-to")


def judge(name: str, old: Sequence[str], new: Sequence[str]) -> Change | None:
    """`before` and `after` have only the directives that differ."""
    was, now = _directives(old), _directives(new)
    differing = [each for each in dict.fromkeys([*was, *now]) if was.get(each) != now.get(each)]
    if old and new and not differing:
        return None
    direction = _direction(old, new) if name == CSP else NEUTRAL
    if not (old and new):
        return Change("policy", direction, ", ".join(old) or None, ", ".join(new) or None, name)
    before, after = (
        [" ".join([each, *sorted(side[each])]) for each in differing if each in side] for side in (was, now)
    )
    detail = listing({"adds": _only_in(now, was), "drops": _only_in(was, now)})
    return Change("policy", direction, "; ".join(before) or None, "; ".join(after) or None, name, detail)


def _only_in(one: dict[str, set[str]], other: dict[str, set[str]]) -> list[str]:
    sources = [f"{source} in {name}" for name in one if name in other for source in sorted(one[name] - other[name])]
    return [*(name for name in one if name not in other), *sources]


def _directives(lines: Sequence[str]) -> dict[str, set[str]]:
    """The sources of each directive, without noise. Where reports go is no matter of security."""
    found: dict[str, set[str]] = {}
    for policy in parse(noise.without_nonces(",".join(lines))):
        for directive, sources in policy.sources.items():
            if directive not in _REPORTING:
                found.setdefault(directive, set()).update(noise.steady(noise.Class.SETTING, each) for each in sources)
    return found


def _direction(old: Sequence[str], new: Sequence[str]) -> str:
    """By what each policy lets through. A policy that only gains directives lets through no more than before."""
    was, now = csp_of(old), csp_of(new)
    if not (was.restricts and now.restricts):
        return direction_of(was.restricts, now.restricts)
    had, has = ({each.code for each in csp.findings} - _SLIPS for csp in (was, now))
    if "scripts-unrestricted" in had - has:  # whatever flaws it has now, it allowed them all before
        return BETTER
    by_points = direction_of(*(grading.results()[csp.result_over_https].points for csp in (was, now)))
    if by_points != NEUTRAL:
        return by_points
    return WORSE if has - had or _is_opened(old, new) else BETTER if had - has or _is_opened(new, old) else NEUTRAL


def _is_opened(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether some kind of load has lost its limit, or is newly allowed from anywhere or inline."""
    was, now = ([policy.in_force for policy in parse(",".join(lines))] for lines in (old, new))

    def allowed(side: Sequence[Callable[[str], tuple[str, frozenset[str]] | None]], load: str) -> frozenset[str]:
        limits = [found[1] for in_force in side if (found := in_force(load))]
        return _OPEN.intersection(*limits)

    return any(allowed(now, load) - allowed(was, load) for load in _LOADS)
