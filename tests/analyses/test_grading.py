"""Grades, CSP findings and adoption, as functions of a record."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analyses.seeding import site
from trawl.analysis.census import grading
from trawl.analysis.census.grading.scores import scored
from trawl.analysis.census.records import complete
from trawl.analysis.memo import memoized

CSP, HSTS, XFO = "Content-Security-Policy: ", "Strict-Transport-Security: ", "X-Frame-Options: "
COOKIE, YEAR = "Set-Cookie: ", f"{HSTS}max-age=31536000"
COOP, COEP = "Cross-Origin-Opener-Policy: ", "Cross-Origin-Embedder-Policy: "
INCOMPLETE = {"verified": False, "error": "unable to get local issuer certificate", "incomplete": True}
NONCE, HASH = "'nonce-rAnd0m123456'", "sha384-oqVuAfXRKap7fdgc"
STRICT = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
SELF = "default-src 'self'"


def record(lines="", **fields):
    return site(*filter(None, lines.split("\n")), **{"url": "https://www.shop.co.uk/"} | fields)


def http(*chain, outcome="ok", status=200):
    to_https = bool(chain) and chain[-1].startswith("https")
    return {"http": {"outcome": outcome, "status": status, "chain": ["http://a.test/", *chain], "to_https": to_https}}


def cors(origin=None, credentials=None, status=200):
    sent = "https://foreign.invalid"
    return {"cors": {"origin": sent, "status": status, "allow_origin": origin, "allow_credentials": credentials}}


def scripts(*sources, **more):
    pairs = (each.partition(" ") for each in sources)
    return {"page": {"scripts": [{"src": src, "integrity": digest or None} for src, _, digest in pairs], **more}}


def meta(*pairs):
    return {"page": {"meta": [list(pair) for pair in pairs]}}


# Each result, and records that must get it: header lines, other fields, or both.
CASES = {
    "csp-implemented-with-no-unsafe-default-src-none": [CSP + STRICT, f"{CSP}DEFAULT-SRC; img-src *"],
    "csp-implemented-with-no-unsafe": [
        CSP + SELF,
        f"{CSP}{SELF}; script-src {NONCE} 'unsafe-inline'",
        f"{CSP}{SELF}; style-src-elem {NONCE} 'unsafe-inline'",
        f"{CSP}{SELF}; style-src * 'unsafe-inline'; style-src-elem 'self'; style-src-attr 'none'",
        f"{CSP}{SELF}; script-src {NONCE} 'strict-dynamic' http: https: 'unsafe-inline'",
        f"{CSP}{SELF}\n{CSP}default-src * http: 'unsafe-inline' 'unsafe-eval'",
        f"{CSP}script-src 'self', object-src 'none'; style-src 'self'",
        (f"{CSP}{SELF} http://cdn.test", {"url": "http://plain.test/"}),
        meta(("content-security-policy", "default-src\n  'self'")),
        (f"{CSP}script-src *", meta(("content-security-policy", SELF))),
    ],
    "csp-implemented-with-unsafe-inline-in-style-src-only": [
        f"{CSP}{SELF}; style-src 'unsafe-inline'",
        f"{CSP}{SELF}; style-src-elem 'unsafe-inline'",
        f"{CSP}{SELF}; style-src-elem https:",
        f"{CSP}{SELF}; style-src-attr 'unsafe-inline'",
        f"{CSP}{SELF}; style-src 'unsafe-inline'; style-src-elem 'self'",
        f"{CSP}script-src 'self'; object-src 'none'; style-src-elem 'self'",
    ],
    "csp-implemented-but-duplicate-directives": [f"{CSP}{SELF}; default-src *"],
    "csp-implemented-with-insecure-scheme-in-passive-content-only": [f"{CSP}{SELF}; img-src http:"],
    "csp-implemented-with-unsafe-eval": [f"{CSP}{SELF} 'unsafe-eval'"],
    "csp-implemented-with-insecure-scheme": [f"{CSP}{SELF}; connect-src http://api.test"],
    "csp-implemented-with-unsafe-inline": [
        f"{CSP}{SELF} 'unsafe-inline'",
        f"{CSP}{SELF} data:",
        f"{CSP}{SELF}; object-src https:",
        f"{CSP}upgrade-insecure-requests",
        f"{CSP}{SELF}; script-src-attr 'unsafe-inline'",
        f"{CSP}{SELF} 'unsafe-inline' 'nonce-{{{{nonce}}}}'",
    ],
    "csp-header-invalid": [CSP, f"{CSP}default-src: 'self'"],
    "csp-not-implemented-but-reporting-enabled": [f"Content-Security-Policy-Report-Only: {SELF}"],
    "csp-not-implemented": ["", meta(("content-security-policy", "frame-ancestors 'none'"))],
    "cookies-secure-with-httponly-sessions-and-samesite": [
        f"{COOKIE}sess=1;SECURE;httponly; SameSite = Lax ",
        f"{COOKIE}a=1\n{COOKIE}a=2; Secure; SameSite=None",
    ],
    "cookies-secure-with-httponly-sessions": [f"{COOKIE}a=1; Secure\n{COOKIE}b=1; Secure; SameSite=Lax"],
    "cookies-not-found": [
        "",
        f"{COOKIE}sess=; Max-Age=0",
        f"{COOKIE}sess=deleted; expires=Thu, 01-Jan-1970 00:00:01 GMT",
        f"{COOKIE}heroku-session-affinity=1",
    ],
    "cookies-without-secure-flag-but-protected-by-hsts": [
        f"{COOKIE}a=1\n{YEAR}",
        (f"{COOKIE}a=1\n{YEAR}", {"tls": None}),
        (f"{COOKIE}a=1\n{YEAR}", {"tls": INCOMPLETE}),
    ],
    "cookies-session-without-secure-flag-but-protected-by-hsts": [f"{COOKIE}login=1; HttpOnly\n{YEAR}"],
    "cookies-without-secure-flag": [
        f"{COOKIE}secure=secure; Path=/secure",
        f"{COOKIE}a=1\n{HSTS}max-age=60",
        (f"{COOKIE}a=1\n{YEAR}", {"tls": {"verified": False}}),
        {"hops": [[f"{COOKIE}a=1"]]},
    ],
    "cookies-samesite-flag-invalid": [f"{COOKIE}a=1; SameSite=None", f"{COOKIE}a=1; Secure; SameSite"],
    "cookies-anticsrf-without-samesite-flag": [f"{COOKIE}csrftoken=1; Secure"],
    "cookies-session-without-httponly-flag": [f"{COOKIE}PHPSESSID=1; Secure"],
    "cookies-session-without-secure-flag": [f"{COOKIE}a=1; Secure\n{COOKIE}JSESSIONID=1; HttpOnly"],
    "cross-origin-resource-sharing-not-implemented": [cors(), cors(credentials="true")],
    "cross-origin-resource-sharing-implemented-with-public-access": ["Access-Control-Allow-Origin: *"],
    "cross-origin-resource-sharing-implemented-with-restricted-access": [
        "Access-Control-Allow-Origin: https://a.test",
        cors("https://foreign.invalid"),
        cors("https://a.test", "true"),
    ],
    "cross-origin-resource-sharing-implemented-with-universal-access": [
        "Access-Control-Allow-Origin: null\nAccess-Control-Allow-Credentials: true",
        cors("https://foreign.invalid", "true"),
    ],
    "redirection-to-https": [
        http("https://A.test:443/", "https://www.a.test/"),
        http("https://a.test/") | {"url": "https://a.test/", "tls": INCOMPLETE},
    ],
    "redirection-not-needed-no-http": [http(outcome="refused", status=None)],
    "redirection-off-host-from-http": [http("https://www.a.test/")],
    "redirection-not-to-https-on-initial-redirection": [http("http://www.a.test/", "https://www.a.test/")],
    "redirection-not-to-https": [http("http://www.a.test/"), http("https://a.test/", "http://a.test/home")],
    "redirection-missing": [http()],
    "redirection-invalid-cert": [http("https://a.test/") | {"url": "https://a.test/", "tls": {"verified": False}}],
    "referrer-policy-private": [
        "Referrer-Policy: unsafe-url, Same-Origin, new-thing",
        ("Referrer-Policy: unsafe-url", meta(("referrer", "never"), ("referrer", "nonsense"))),
    ],
    "referrer-policy-not-implemented": [""],
    "referrer-policy-unsafe": ["Referrer-Policy: no-referrer\nReferrer-Policy: origin", meta(("referrer", "always"))],
    "referrer-policy-header-invalid": ["Referrer-Policy: never"],
    "hsts-implemented-max-age-at-least-six-months": [
        f"{HSTS}max-age=15552000",
        f"{YEAR}\n{HSTS}max-age=0",
        (YEAR, {"tls": INCOMPLETE}),
        f'{HSTS}preload; ; Max-Age = "{"9" * 5000}";',
    ],
    "hsts-implemented-max-age-less-than-six-months": [f"{HSTS}max-age=15551999", f"{HSTS}max-age=0"],
    "hsts-not-implemented": [""],
    "hsts-header-invalid": [f"{YEAR}, max-age=1", f"{YEAR}; max-age=1", f"{YEAR} preload", f"{HSTS}max-age=-1", HSTS],
    "hsts-not-implemented-no-https": [(YEAR, {"url": "http://plain.test/", "tls": None})],
    "hsts-invalid-cert": [(YEAR, {"tls": {"verified": False}}), (YEAR, {"tls": {"error": "expired"}})],
    "sri-implemented-and-all-scripts-loaded-securely": [scripts(f"/a.js {HASH}")],
    "sri-implemented-and-external-scripts-loaded-securely": [scripts("/a.js", f"//cdn.test/b.js {HASH}")],
    "sri-not-implemented-response-not-html": [("Content-Type: application/json", scripts())],
    "sri-not-implemented-but-no-scripts-loaded": [("Content-Type: Text/HTML; charset=utf-8", scripts())],
    "sri-not-implemented-but-all-scripts-loaded-from-secure-origin": [scripts("a.js", "https://cdn.shop.co.uk/b.js")],
    "sri-not-implemented-but-external-scripts-loaded-securely": [
        scripts("https://other.co.uk/a.js"),
        scripts("//cdn.test/a.js md5-abc"),
        scripts("https://www.shop.co.uk@cdn.test/a.js"),
    ],
    "sri-implemented-but-external-scripts-not-loaded-securely": [scripts(f"http://cdn.test/a.js {HASH}")],
    "sri-not-implemented-and-external-scripts-not-loaded-securely": [
        scripts("https://cdn.test/a.js", "HTTP://cdn.test/b.js"),
        scripts("//cdn.test/a.js") | {"url": "http://plain.test/"},
    ],
    "x-content-type-options-nosniff": ["X-Content-Type-Options: NoSniff\nX-Content-Type-Options: nosniff"],
    "x-content-type-options-not-implemented": [""],
    "x-content-type-options-header-invalid": ["X-Content-Type-Options: none, nosniff"],
    "x-frame-options-implemented-via-csp": [f"{CSP}frame-ancestors 'self'", f"{CSP}frame-ancestors *, frame-ancestors"],
    "x-frame-options-sameorigin-or-deny": [f"{XFO}deny", f"{XFO}SAMEORIGIN\n{XFO}DENY", f"{XFO}ALLOWALL, nonsense"],
    "x-frame-options-allow-from-origin": [f"{XFO}ALLOW-FROM https://a.test"],
    "x-frame-options-not-implemented": [
        f"{XFO}DENY\n{CSP}frame-ancestors *",
        f"{CSP}frame-ancestors 'self' http:",
        meta(("content-security-policy", STRICT), ("x-frame-options", "DENY")),
    ],
    "x-frame-options-header-invalid": [f"{XFO}ALLOWALL", f"{XFO}same-origin"],
    "corp-implemented-with-same-origin": ["Cross-Origin-Resource-Policy: same-origin"],
    "corp-implemented-with-same-site": ["Cross-Origin-Resource-Policy: same-site"],
    "corp-implemented-with-cross-origin": ["Cross-Origin-Resource-Policy: cross-origin"],
    "corp-not-implemented": [""],
    "corp-header-invalid": ["Cross-Origin-Resource-Policy: same-site\nCross-Origin-Resource-Policy: same-site"],
    "coop-implemented-with-same-origin": [f"{COOP}same-origin", f'{COOP}same-origin; report-to="coop"'],
    "coop-implemented-with-same-origin-allow-popups": [f"{COOP}same-origin-allow-popups"],
    "coop-implemented-with-noopener-allow-popups": [f"{COOP}noopener-allow-popups"],
    "coop-implemented-with-unsafe-none": [f"{COOP}unsafe-none"],
    "coop-not-implemented": ["", COOP, "Cross-Origin-Opener-Policy-Report-Only: same-origin"],
    "coop-header-invalid": [f"{COOP}Same-Origin", f'{COOP}"same-origin"', f"{COOP}same-origin\n{COOP}same-origin"],
    "coep-implemented-with-require-corp": [f'{COEP}require-corp; report-to="coep"'],
    "coep-implemented-with-credentialless": [f"{COEP}credentialless"],
    "coep-implemented-with-unsafe-none": [f"{COEP}unsafe-none"],
    "coep-not-implemented": [""],
    "coep-header-invalid": [f"{COEP}same-origin", f"{COEP}require-corp, credentialless"],
}


def records_for(result):
    for case in CASES[result]:
        lines, fields = case if isinstance(case, tuple) else (case, {}) if isinstance(case, str) else ("", case)
        yield record(lines, **fields)


@pytest.mark.parametrize("result", grading.results())
def test_each_result_is_given_where_it_should_be(result):
    test, points, _, advice = grading.results()[result]
    for each in records_for(result):
        assert grading.grade(each).tests[test] == result, each
    assert advice or points >= 0


def test_the_declared_fields_and_headers_are_all_that_is_read():
    def only(headers, names):
        return [line for line in headers if line[0].lower() in names]

    for each in (each for result in CASES for each in records_for(result)):
        narrow = {key: each[key] for key in grading.FIELDS if key in each}
        for outer, _, inner in (field.partition(".") for field in grading.FIELDS):
            if isinstance(each.get(outer), dict) and inner:
                narrow.setdefault(outer, {}).update({inner: each[outer][inner]} if inner in each[outer] else {})
        narrow["headers"] = only(each["headers"], grading.HEADERS)
        narrow["hops"] = [{"headers": only(hop["headers"], grading.HOP_HEADERS)} for hop in each.get("hops", ())]
        assert grading.grade(narrow) == grading.grade(each)


def test_bonuses_count_only_from_ninety_points():
    good = f"{CSP}{STRICT}\nReferrer-Policy: no-referrer\n{HSTS}max-age=60"
    assert grading.grade(record(f"{good}\nX-Content-Type-Options: nosniff"))[:2] == ("A+", 110)
    assert grading.grade(record(good))[:2] == ("A-", 85)
    assert grading.grade(record())[:2] == ("D", 30)
    assert scored(("cookies-session-without-secure-flag",) * 3) == ("F", 0)


def test_frame_options_and_isolation_earn_their_bonuses():
    def score(lines):
        return grading.grade(record(f"{CSP}{SELF}\n{YEAR}\nX-Content-Type-Options: nosniff\n{lines}")).score

    assert score(f"{XFO}DENY") == score(f"{CSP}frame-ancestors 'none'") == 110
    assert score(f"{XFO}SAMEORIGIN\n{COOP}same-origin-allow-popups\n{COEP}credentialless") == 130
    assert score(f"{XFO}DENY\n{COOP}on\n{COEP}on") == 100


def test_a_grade_says_what_it_did_not_check_and_what_to_change():
    grade = grading.grade(complete(record(YEAR)))  # as release 1.0 stored it
    assert grade.not_checked == ["cross-origin-resource-sharing", "redirection", "subresource-integrity"]
    assert "not recorded: cross-origin-resource-sharing, redirection" in grade.details()["grade_note"]
    assert "Not checked: cross-origin-resource-sharing, redirection" in grading.grade(record(cname=[])).note
    assert "<meta>" in grade.note
    rows = grading.explained(grade.tests)
    assert (rows[0]["result"], rows[0]["points"]) == ("csp-not-implemented", -25)
    assert (rows[-1]["points"], rows[-1]["advice"]) == (None, "Ask again with --page.")
    whole = record("Access-Control-Allow-Origin: *", **http(), **scripts())
    assert grading.grade(whole).note == ""
    assert grading.grade(whole | scripts(truncated=True)).note == "Only the start of the page was read."


@pytest.mark.parametrize(
    ("test", "fields"),
    [
        ("redirection", http(outcome="blocked", status=None)),
        ("cross-origin-resource-sharing", cors(status=429)),
        ("cross-origin-resource-sharing", cors(status=None)),
        ("subresource-integrity", scripts(error="timed out")),
        ("strict-transport-security", {"tls": None}),
        ("strict-transport-security", {"tls": {"verified": None, "version": "TLSv1.3"}}),
    ],
)
def test_missing_evidence_is_never_guessed(test, fields):
    grade = grading.grade(record(YEAR, **fields))
    assert grade.tests[test] == grading.NOT_CHECKED
    assert all(row["meaning"] for row in grading.explained(grade.tests))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"status": 403}, "error-status"),
        ({"status": 302}, "redirect"),
        ({"status": 202, "challenged": True}, "bot-wall"),
        ({"title": "Request Rejected"}, "bot-wall"),
        ({"outcome": "timeout", "status": None, "headers": None}, "no-answer"),
    ],
)
def test_only_a_sites_own_successful_answer_is_graded(fields, reason):
    grade = grading.grade(record(f"{XFO}DENY", **fields))
    assert (grade.letter, grade.not_graded, grade.details()["tests"]) == (None, reason, None)
    assert grade.note.startswith("Not graded: ")
    assert grading.grade(record(title="Request rejected: a memoir")).letter


FINDINGS = {
    STRICT: [],
    f"{STRICT}; script-src {NONCE} 'strict-dynamic' https: 'unsafe-inline' www.google.com": [],
    f"{STRICT}; script-src cdn.jsdelivr.net/npm/dayjs@1/dayjs.min.js d1.cloudfront.net": [],
    f"script-src * 'unsafe-inline', {STRICT}": [],
    f"{STRICT}; script-src 'unsafe-inline' 'unsafe-eval'": ["high unsafe-inline", "medium unsafe-eval"],
    f"{STRICT}; script-src https:; object-src data:": ["high scripts-from-anywhere", "high objects-from-anywhere"],
    f"{STRICT}; script-src https://*.googleapis.com": ["high allowlist-bypass"],
    f"{STRICT}; script-src *.cloudfront.net": ["high allowlist-bypass"],
    STRICT.replace("base-uri 'none'", f"script-src {NONCE}"): ["high base-uri-hijack"],
    STRICT.replace("default-src", "style-src"): ["high scripts-unrestricted", "high objects-unrestricted"],
    f"{STRICT}; script-src 'nonce-abc'": ["medium short-nonce"],
    f"{STRICT}; script-src 'strict-dynamic'": ["medium strict-dynamic-alone"],
    f"{STRICT}; font-src self img-src": ["medium missing-semicolon", "medium unquoted-keyword"],
    f"{STRICT}; font-src http://a.test; img-src http:": ["medium http-source", "low http-media"],
    f"{STRICT}; style-src * 'unsafe-inline'": ["low unsafe-styles"],
    f"{STRICT}; style-src *; style-src; x": ["low unsafe-styles", "low repeated-directive", "low unknown-directive"],
    SELF: ["low base-uri-unrestricted", "low forms-unrestricted", "low framing-unrestricted"],
}


@pytest.mark.parametrize("policy", FINDINGS)
def test_csp_findings(policy):
    found = grading.grade(record(CSP + policy)).details()["csp_findings"]
    assert [f"{each['severity']} {each['code']}" for each in found] == FINDINGS[policy]


def test_findings_are_few_and_short_and_quote_no_key():
    policy = f"report-uri http://log.test/KEY; {'x' * 999}; " + "; ".join(f"odd{n}" for n in range(999))
    found = str(grading.grade(record(CSP + policy)).csp_findings)
    assert "http://log.test" in found and "key" not in found.lower() and len(found) < 3000


def verdict(title, lines, **fields):
    sent, cookie_flags = grading.verdicts(record(lines, **fields))
    return {True: "valid", False: "void", None: "absent"}[dict([*sent, *(cookie_flags or ())]).get(title)]


@pytest.mark.parametrize(
    ("title", "line", "twice"),
    [
        ("COOP", "Cross-Origin-Opener-Policy: same-origin", "void"),
        ("COEP", "Cross-Origin-Embedder-Policy: require-corp", "void"),
        ("CORP", "Cross-Origin-Resource-Policy: same-site", "void"),
        ("HSTS", YEAR, "valid"),
        ("No sniffing", "X-Content-Type-Options: nosniff", "valid"),
        ("Frame options", f"{XFO}DENY", "valid"),
        ("Permissions policy", "Permissions-Policy: camera=()", "valid"),
    ],
)
def test_browsers_join_a_repeated_header(title, line, twice):
    assert (verdict(title, line), verdict(title, f"{line}\n{line}")) == ("valid", twice)


def test_policies_that_need_a_secure_connection_are_void_without_one():
    assert verdict("HSTS", YEAR, tls={"verified": False}) == "void"
    assert verdict("HSTS", YEAR, tls=None) == verdict("HSTS", YEAR, tls=INCOMPLETE) == "valid"
    assert verdict("COOP", "Cross-Origin-Opener-Policy: same-origin", url="http://plain.test/") == "void"


def test_a_bad_member_of_a_permissions_policy_is_skipped_but_bad_syntax_voids_it():
    values = ["camera=(), microphone=none", "microphone=none", "camera=(), microphone 'none'", "camera=(é)", ""]
    assert [verdict("Permissions policy", f"Permissions-Policy: {each}") for each in values] == ["valid", *["void"] * 4]


def test_framing_by_any_https_site_passes_the_test_but_is_a_finding_and_no_protection():
    line = f"{CSP}frame-ancestors 'self' https:"
    grade = grading.grade(record(line))
    assert grade.tests["x-frame-options"] == "x-frame-options-implemented-via-csp"
    assert ("framing-unrestricted", "frame-ancestors", ("https:",)) in grade.csp_findings
    assert verdict("Framing protection", line) == "void"


def test_frame_ancestors_protects_and_overrides_the_header():
    heads = [
        f"{CSP}frame-ancestors 'self'",
        f"{XFO}DENY\n{CSP}{SELF}",
        f"{XFO}DENY\n{CSP}frame-ancestors *",
        CSP + SELF,
    ]
    assert [verdict("Framing protection", head) for head in heads] == ["valid", "valid", "void", "absent"]


PIECES = [*" ;,='\"\\(:@%?é\t*", "max-age", "9" * 20, "script-src", "'nonce-", "http:", "//", "[", "samesite", "a"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.lists(st.tuples(st.sampled_from(sorted(grading.HEADERS)), TEXT), max_size=12), TEXT)
def test_any_head_gets_a_grade(headers, text):
    page = {"meta": [["content-security-policy", text], ["referrer", text]], "scripts": [{"src": f"//{text}"}]}
    each = record(page=page, **http(text)) | {"headers": headers}
    grading.verdicts(each)
    grade = grading.grade(each)
    assert grade.letter in grading.letters() and len(grading.explained(grade.tests)) == 12


def test_a_memo_is_bounded_by_the_size_of_its_keys():
    asked = []
    length = memoized(lambda text: asked.append(text) or len(text), budget=10_000)
    sizes = [1, *range(4000, 4100)]
    assert [length("x" * size) for size in sizes] == sizes
    asked.clear()
    assert [length("x" * size) for size in reversed(sizes)] == sizes[::-1]
    assert sorted(map(len, asked)) == [size for size in sizes[1:] if size not in (4095, 4096)]
