"""Changes in a site's security policies, each judged by what a browser would make of it."""

import re
from collections.abc import Callable, Iterator, Sequence

from trawl.analysis import lexicon, noise
from trawl.analysis.census import grading
from trawl.analysis.census.changes.heads import Heads
from trawl.analysis.census.grading import policies
from trawl.analysis.census.grading.csp import ANY_HOST, csp_of, parse
from trawl.analysis.census.grading.header_tests import SIX_MONTHS
from trawl.analysis.census.grading.inputs import Head
from trawl.analysis.changes import BETTER, NEUTRAL, WORSE, Change, direction_of, listing

HSTS = "strict-transport-security"
SLACK = 0.95  # some servers count HSTS down to a date; a `max-age` within this ratio is the same

_STRENGTHS: dict[str, dict[str, int]] = lexicon.table("changes")["strengths"]
_REFERRER = lexicon.table("policies")["referrer"]
_FEATURE = re.compile(r"([a-z-]{1,60})=(\([^()]{0,2000}\)|[^,]*)")

Judge = Callable[[str, Sequence[str], Sequence[str]], Change | None]  # of a name, its earlier lines and its later ones


def changes(heads: Heads) -> Iterator[Change]:
    for name in heads.differing:
        judge = JUDGES.get(name)
        if judge and (change := judge(name, heads.old.get(name, []), heads.new.get(name, []))):
            if name == "x-frame-options" and change.direction == WORSE and _csp_forbids_framing(heads.new):
                change = change._replace(direction=NEUTRAL, detail="the CSP's frame-ancestors takes its place")
            yield change


def moved_tests(before: grading.Grade, after: grading.Grade, told: Sequence[Change]) -> Iterator[Change]:
    """The tests whose points moved for a reason that is not `told`: markup, port 80, CORS or a new cookie."""
    explained = {"cookies" if change.change == "cookie" else change.name for change in told}
    if CSP in explained:
        explained.add("x-frame-options")
    if HSTS in explained:
        explained.add("cookies")
    if "access-control-allow-origin" in explained:
        explained.add("cross-origin-resource-sharing")
    results = grading.results()
    for test, old, new in zip(grading.TESTS, before.results, after.results, strict=False):
        if test in explained or grading.NOT_CHECKED in (old, new):
            continue
        # A bonus that comes with a cookie or a script is no change of policy.
        direction = direction_of(*(min(0, results[each].points) for each in (old, new)))
        if direction != NEUTRAL:
            word = {"cookies": "cookie", "redirection": "scheme"}.get(test, "policy")
            yield Change(word, direction, old, new, test, results[new].meaning)


def _change(name: str, direction: str, old: Sequence[str], new: Sequence[str], detail: str = "") -> Change:
    before, after = (", ".join(lines) if lines else None for lines in (old, new))
    return Change("policy", direction, before, after, name, detail or None)


def _by(strength: Callable[[str, str], int]) -> Judge:
    def judge(name: str, old: Sequence[str], new: Sequence[str]) -> Change:
        return _change(name, direction_of(*(strength(name, ",".join(lines)) for lines in (old, new))), old, new)

    return judge


def _listed(name: str, value: str) -> int:
    return _STRENGTHS[name].get(value.partition(";")[0].strip(), 0)


def _framing(_name: str, value: str) -> int:
    if not policies.forbids_framing(value):
        return 0
    return 2 if "deny" in value.lower() else 1


def _referrer(_name: str, value: str) -> int:
    policy = policies.referrer_policy(value)
    if not policy:
        return 0
    return 1 if _REFERRER[policy] == "private" else -1


def _hsts(name: str, old: Sequence[str], new: Sequence[str]) -> Change | None:
    def read(lines: Sequence[str]) -> tuple[int, set[str]]:
        age = (lines and policies.hsts_max_age(lines[0])) or 0
        words = {word.strip() for word in lines[0].lower().split(";")} if age else set()
        return age, words & {"includesubdomains", "preload"}

    (old_age, had), (new_age, has) = read(old), read(new)
    shorter, longer = sorted((old_age, new_age))
    is_alike = shorter >= SLACK * longer and (shorter >= SIX_MONTHS) == (longer >= SIX_MONTHS)
    direction = NEUTRAL if is_alike else direction_of(old_age, new_age)
    if had - has:
        direction = WORSE
    elif has - had and direction == NEUTRAL:
        direction = BETTER
    if direction == NEUTRAL and new_age:
        return None
    return _change(name, direction, old, new, "browsers no longer insist on HTTPS" if old_age and not new_age else "")


def _permissions(name: str, old: Sequence[str], new: Sequence[str]) -> Change:
    def limits(lines: Sequence[str]) -> dict[str, int]:
        value = ",".join(lines)
        features = _FEATURE.findall(value) if policies.sets_permissions(value) else []
        return {feature: 0 if "*" in allowed else 1 if allowed.strip("( )") else 2 for feature, allowed in features}

    was, now = limits(old), limits(new)
    opened = [feature for feature in was if now.get(feature, 0) < was[feature]]
    closed = [feature for feature in now if was.get(feature, 0) < now[feature]]
    direction = WORSE if opened else BETTER if closed else NEUTRAL
    return _change(name, direction, old, new, listing({"opens": opened, "closes": closed}))


def _csp_forbids_framing(head: Head) -> bool:
    return bool(CSP in head and csp_of(head[CSP]).forbids_framing)


CSP = "content-security-policy"
_SLIPS = {"repeated-directive", "ignored-in-meta", "unknown-directive"}
_OPEN = ANY_HOST | {"'unsafe-inline'", "'unsafe-eval'"}
_LOADS = (*lexicon.table("csp")["fallbacks"], "frame-ancestors", "form-action", "base-uri")
_REPORTING = ("report-uri", "report-to")


def _csp(name: str, old: Sequence[str], new: Sequence[str]) -> Change | None:
    """The change between two content security policies. `before` and `after` have only the directives that differ."""
    was, now = _directives(old), _directives(new)
    differing = [each for each in dict.fromkeys([*was, *now]) if was.get(each) != now.get(each)]
    if old and new and not differing:
        return None
    direction = _csp_direction(old, new) if name == CSP else NEUTRAL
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
                found.setdefault(directive, set()).update(
                    noise.steady(noise.HeaderClass.SETTING, each) for each in sources
                )
    return found


def _csp_direction(old: Sequence[str], new: Sequence[str]) -> str:
    """Whether the new policy lets more through, or less.

    One that only gains directives lets through no more than before.
    """
    was, now = csp_of(old), csp_of(new)
    if not (was.restricts and now.restricts):
        return direction_of(was.restricts, now.restricts)
    had, has = ({each.code for each in csp.findings} - _SLIPS for csp in (was, now))
    if "scripts-unrestricted" in had - has:  # whatever flaws it has now, it allowed them all before
        return BETTER
    by_points = direction_of(*(grading.results()[csp.result_over_https].points for csp in (was, now)))
    if by_points != NEUTRAL:
        return by_points
    if has - had or _is_opened(old, new):
        return WORSE
    return BETTER if had - has or _is_opened(new, old) else NEUTRAL


def _is_opened(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether some kind of load has lost its limit, or is newly allowed from anywhere or inline."""
    was, now = ([policy.in_force for policy in parse(",".join(lines))] for lines in (old, new))

    def allowed(side: Sequence[Callable[[str], tuple[str, frozenset[str]] | None]], load: str) -> frozenset[str]:
        limits = [found[1] for in_force in side if (found := in_force(load))]
        return _OPEN.intersection(*limits)

    return any(allowed(now, load) - allowed(was, load) for load in _LOADS)


JUDGES: dict[str, Judge] = {
    HSTS: _hsts,
    CSP: _csp,
    f"{CSP}-report-only": _csp,
    "x-frame-options": _by(_framing),
    "x-content-type-options": _by(lambda _, value: policies.forbids_sniffing(value)),
    "referrer-policy": _by(_referrer),
    "permissions-policy": _permissions,
    **dict.fromkeys(_STRENGTHS, _by(_listed)),
}
