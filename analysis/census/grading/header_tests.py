"""Observatory's tests of single headers. Each gives the name of its result."""

from collections.abc import Callable, Sequence

from trawl.analysis import lexicon
from trawl.analysis.census.grading import policies
from trawl.analysis.census.grading.csp import Csp
from trawl.analysis.census.grading.inputs import Head
from trawl.analysis.census.grading.scores import NOT_CHECKED
from trawl.core.store.connections import Document

SIX_MONTHS = 180 * 24 * 3600
HSTS_PASSES = "hsts-implemented-max-age-at-least-six-months"
_REFERRER = lexicon.table("policies")["referrer"]


def content_security_policy(head: Head, csp: Csp | None, https: bool) -> str:
    if csp:
        return csp.result_over_https if https else csp.result_over_http
    if any(head.get("content-security-policy-report-only", ())):
        return "csp-not-implemented-but-reporting-enabled"
    return "csp-not-implemented"


def strict_transport_security(head: Head, https: bool, trusted: bool | None) -> str:
    if not https:
        return "hsts-not-implemented-no-https"
    if trusted is False:
        return "hsts-invalid-cert"
    if not (lines := head.get("strict-transport-security")):
        return "hsts-not-implemented"
    if (max_age := policies.hsts_max_age(lines[0])) is None:
        return "hsts-header-invalid"
    if max_age < SIX_MONTHS:
        return "hsts-implemented-max-age-less-than-six-months"
    return HSTS_PASSES if trusted else NOT_CHECKED


def referrer_policy(head: Head, metas: list[str]) -> str:
    lines = head.get("referrer-policy")
    if not (lines or metas):
        return "referrer-policy-not-implemented"
    policy = (metas and policies.meta_referrer_policy(metas)) or (lines and policies.referrer_policy(",".join(lines)))
    return f"referrer-policy-{_REFERRER[policy]}" if policy else "referrer-policy-header-invalid"


def x_content_type_options(head: Head) -> str:
    if not (lines := head.get("x-content-type-options")):
        return "x-content-type-options-not-implemented"
    if policies.forbids_sniffing(lines[0]):
        return "x-content-type-options-nosniff"
    return "x-content-type-options-header-invalid"


def x_frame_options(head: Head, csp: Csp | None) -> str:
    if csp and csp.forbids_framing is not None:  # browsers then ignore the header
        return "x-frame-options-implemented-via-csp" if csp.limits_framing else "x-frame-options-not-implemented"
    if not (lines := head.get("x-frame-options")):
        return "x-frame-options-not-implemented"
    if policies.forbids_framing(",".join(lines)):
        return "x-frame-options-sameorigin-or-deny"
    if lines[0].lower().startswith("allow-from"):
        return "x-frame-options-allow-from-origin"
    return "x-frame-options-header-invalid"


def cross_origin_resource_policy(head: Head) -> str:
    return _isolation("corp", head.get("cross-origin-resource-policy", ()), policies.resource_policy)


def cross_origin_opener_policy(head: Head) -> str:
    return _isolation("coop", head.get("cross-origin-opener-policy", ()), policies.opener_policy)


def cross_origin_embedder_policy(head: Head) -> str:
    return _isolation("coep", head.get("cross-origin-embedder-policy", ()), policies.embedder_policy)


def _isolation(test: str, lines: Sequence[str], read: Callable[[str], str | None]) -> str:
    if not (value := ",".join(lines)):
        return f"{test}-not-implemented"
    policy = read(value)
    return f"{test}-implemented-with-{policy}" if policy else f"{test}-header-invalid"


def cross_origin_resource_sharing(head: Head, check: Document | None) -> str:
    """Many servers speak of CORS only to a request with an Origin, so only --check-cors can show that one is silent."""
    origin, credentials = (",".join(head.get(f"access-control-allow-{each}", ())) for each in ("origin", "credentials"))
    anyones = ["null"]  # any site can take this origin, through a sandboxed frame
    if check and (check["allow_origin"] or 200 <= (check["status"] or 0) < 300):
        origin, credentials = check["allow_origin"], check["allow_credentials"]
        anyones.append(check["origin"])
        if not origin:
            return "cross-origin-resource-sharing-not-implemented"
    if not origin:
        return NOT_CHECKED
    if origin == "*":
        return "cross-origin-resource-sharing-implemented-with-public-access"
    if origin in anyones and credentials == "true":
        return "cross-origin-resource-sharing-implemented-with-universal-access"
    return "cross-origin-resource-sharing-implemented-with-restricted-access"
