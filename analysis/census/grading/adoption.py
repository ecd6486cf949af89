"""Which policy headers a site sends, and whether a browser would act on each."""

from collections.abc import Callable, Iterable, Iterator

from trawl.analysis import lexicon
from trawl.analysis.census.grading import policies
from trawl.analysis.census.grading.cookies import cookies_of
from trawl.analysis.census.grading.csp import csp_of
from trawl.analysis.census.grading.inputs import Head, graded_head, is_https, is_trusted
from trawl.core.store.connections import Document

POLICIES: list[Document] = lexicon.table("policies")["policies"]
# Whether a browser acts on the joined lines of a header.
_IS_VALID: dict[str, Callable[[str], object]] = {
    "x-frame-options": policies.forbids_framing,
    "x-content-type-options": policies.forbids_sniffing,
    "referrer-policy": policies.referrer_policy,
    "permissions-policy": policies.sets_permissions,
    "cross-origin-opener-policy": policies.opener_policy,
    "cross-origin-embedder-policy": policies.embedder_policy,
    "cross-origin-resource-policy": policies.resource_policy,
}
_TITLES = {rule["name"]: rule["title"] for rule in POLICIES}
_HTTPS_ONLY = frozenset(rule["title"] for rule in POLICIES if rule.get("https_only"))

Verdict = tuple[str, bool]  # a policy's title, and whether it is valid


def _present(head: Head, trusted: bool | None) -> Iterator[tuple[str, object]]:
    """The title of each policy that a head has, and whether it is valid."""
    framing = None
    for name, lines in head.items():
        if is_valid := _IS_VALID.get(name):
            yield _TITLES[name], is_valid(",".join(lines))
        elif name == "strict-transport-security":
            yield "HSTS", trusted is not False and policies.hsts_max_age(lines[0])
        elif name == "content-security-policy":
            csp = csp_of(lines)
            framing = csp.forbids_framing
            yield "CSP", csp.restricts
    if framing is None and "x-frame-options" in head:
        framing = policies.forbids_framing(",".join(head["x-frame-options"]))
    if framing is not None:
        yield "Framing protection", framing


def verdicts(record: Document, head: Head | None = None) -> tuple[list[Verdict], list[Verdict] | None]:
    """The policies that a site sends; and the flags of its cookies, or None if it sets none."""
    head, https = head or graded_head(record.get("headers") or ()), is_https(record)

    def judged(found: Iterable[tuple[str, object]]) -> list[Verdict]:
        return [(title, bool(valid) and (https or title not in _HTTPS_ONLY)) for title, valid in found]

    sent = judged(_present(head, is_trusted(record)))
    if "set-cookie" not in head or not (cookies := cookies_of(tuple(head["set-cookie"]))):
        return sent, None
    flags = []
    if any(cookie.secure for cookie in cookies):
        flags.append(("Cookie Secure", all(cookie.secure for cookie in cookies)))
    if any(cookie.http_only for cookie in cookies):
        flags.append(("Cookie HttpOnly", all(cookie.http_only for cookie in cookies)))
    if any(cookie.same_site is not None for cookie in cookies):
        flags.append(("Cookie SameSite", all(cookie.has_valid_same_site for cookie in cookies)))
    return sent, judged(flags)
