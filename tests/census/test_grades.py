"""Grades and technologies, on the evidence of a real census."""

from tests.support.probing import probe
from tests.support.web import redirect
from trawl.demo.loopback import Response

PAGE = b"""<!doctype html><title>Shop</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'self'">
<meta name="Generator" content="WordPress 6.5.2"><meta name=referrer content=no-referrer>
<script src="/wp-includes/js/jquery/jquery.min.js?ver=3.7.1"></script>
<script src="https://cdn.other.test/a.js" integrity="sha384-oqVuAfXRKap7fdgc" crossorigin></script>"""
POLICIES = [
    ("Strict-Transport-Security", "max-age=31536000"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
]


def careful(request):
    if not request.secure:
        return redirect("https://careful.test/", 301)(request)
    return Response(200, [*POLICIES, ("Content-Type", "text/html")], PAGE)


def careless(request):
    origin = request.headers["Origin"]
    trust = [("Access-Control-Allow-Origin", origin), ("Access-Control-Allow-Credentials", "true")] if origin else []
    return Response(200, [*trust, ("Content-Type", "text/html")], b'<script src="http://ads.test/a.js"></script>')


def test_the_three_checks_leave_no_test_unchecked(trawl, web, run):
    web.add("careful.test", careful)
    web.add("careless.test", careless)
    flags = ["--page", "--check-http", "--check-cors", *web.census_flags]
    trawl("census", "-", "--name", run, *flags, stdin="careful.test\ncareless.test")
    good, bad = trawl.export(run, "--details")
    assert (good["grade"], good["score"], good["grade_note"], good["technologies_note"]) == ("A+", 120, None, None)
    versions = {each["name"]: each["version"] for each in good["technologies"]}
    assert versions.items() >= {"WordPress": "6.5.2", "jQuery": "3.7.1", "PHP": None}.items()
    assert (bad["grade"], bad["score"]) == ("F", 0)
    assert set(bad["tests"].values()) > {
        "redirection-missing",
        "cross-origin-resource-sharing-implemented-with-universal-access",
        "sri-not-implemented-and-external-scripts-not-loaded-securely",
    }
    shown = trawl("head", "careful.test", *flags).stdout
    assert "Grade A+, score 120" in shown and "WordPress 6.5.2" in shown and "not checked" not in shown


def test_the_check_of_cors_sends_no_header_of_the_users_and_never_costs_the_answer(web):
    web.add("a.test", lambda request: None if request.headers["Origin"] else Response())
    record = probe(web, "a.test", check_cors=True, headers=(["X-Token", "s3cr3t"],))
    assert (record["status"], record["cors"]["status"]) == (200, None)
    assert record["cors"]["error"].startswith("reset")
    assert [request.headers["X-Token"] for request in web.requests[:2]] == ["s3cr3t", None]
