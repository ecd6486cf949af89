"""The audit's gate passes only on a whole crawl of the site as it is now."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.audit.conftest import links, page
from tests.sites.support import HTML, Site, moved, text
from trawl.analysis.base import Query, analyses_of
from trawl.analysis.spider.audit import gate, ignore, junit
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.core.store.runs import State
from trawl.core.verdict import Result
from trawl.demo.loopback import Response
from trawl.operations.find import analysed

WALL = Response(403, [("cf-mitigated", "challenge")])
CUT_OFF = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 999\r\n\r\n<title>A</title><p>It goes"
MEMBERS_ONLY = {"/": page(links("/a", "/b", "/c")), "/login": page()}
MEMBERS_ONLY |= dict.fromkeys(("/a", "/b", "/c"), moved("/login"))
SOUND = {"/": page(links("/a", "/b")), "/a": page(), "/b": page()}


def judged(store, run, **options):
    return gate.verdict(Query(store, run, options={"fail_on": "error"} | options))


def test_the_same_command_crawls_again(trawl, web, run, tmp_path):
    site = Site(web, "a.test", dict(SOUND))
    spider = ["spider", site.url(), "--name", run, "--delay", 0, *web.flags]
    assert "Passed: 3 pages were audited" in trawl(*spider, "--fail-on", "error").stderr
    site.pages["/b"] = Response(404)
    assert "Failed (2 pages were audited)" in trawl(*spider, "--fail-on", "error", code=1).stderr
    site.pages["/b"] = page()
    runs.update(trawl.store, runs.named(trawl.store, run).id, state=State.PAUSED)  # as a killed build leaves it
    trawl(*spider, "--junit", tmp_path / "audit.xml")
    assert ElementTree.parse(tmp_path / "audit.xml").getroot().get("failures") == "0"
    assert site.asked["/"] == 3


def test_a_gate_keeps_its_runs_exclusions(trawl, web, run):
    site = Site(web, "a.test", SOUND)
    spider = ["spider", site.url(), "--name", run, "--delay", 0, *web.flags]
    trawl(*spider, "--exclude", "/b")
    assert "Kept: --exclude" in trawl(*spider, "--fail-on", "error").stderr
    assert site.asked == {"/": 2, "/a": 2}


def test_a_secret_that_the_site_repeats_is_not_stored_and_its_link_is_followed(trawl, web, run):
    secret = "Zq7hunter2pass"
    pages = {"/": page(f"english {secret}" + links(f"/a?k={secret}", f"/gone?k={secret}")), f"/a?k={secret}": page()}
    site = Site(web, "a.test", pages)
    headers = ["--header", f"X-Key: {secret}", "--header", "Cookie: lang=english"]
    done = trawl("spider", site.url(), "--name", run, "--delay", 0, *headers, "--fail-on", "error", *web.flags, code=1)
    exported = trawl("export", run, "--html").stdout
    assert "has 1 error" in done.stderr and site.asked[f"/a?k={secret}"] == 1
    assert "english" in exported and secret not in exported + done.stdout + done.stderr


@pytest.mark.parametrize(
    ("pages", "options", "cause"),
    [
        ({"/": Response(404)}, {}, "gave no page (404)"),
        ({"/": moved("/login?next=/"), "/login?next=/": page()}, {}, "it leads to a login"),
        ({"/": Response(200, [HTML], b"<title>App</title><div id=root></div><script>1</script>")}, {}, "--render"),
        ({}, {"max": 2}, "cut short by --max, with 1 URL not fetched"),
        ({"/a": page(links("/a?1", "/a?2")), "/a?1": page(), "/a?2": page()}, {"max_queries": 1}, "--max-queries"),
        ({"/a": CUT_OFF}, {}, "1 URL broke off"),
        ({"/": CUT_OFF}, {}, "1 URL broke off"),
        ({"/": Response(200, [HTML])}, {}, "no content"),
        (MEMBERS_ONLY, {}, "3 URLs led to a login"),
        ({"/a": WALL}, {}, "1 URL turned the crawler away"),
        ({}, {"sitemap": True}, "no sitemap was read"),
        ({"/robots.txt": text("Sitemap: /lost.xml")}, {"sitemap": True}, "sitemap could not be read"),
        ({}, {"audit": False}, "without --audit"),
    ],
)
def test_what_was_not_seen_cannot_pass(own_store, web, spidered, pages, options, cause):
    verdict = judged(own_store, spidered(Site(web, "a.test", SOUND | pages), **options))
    assert verdict.result is Result.UNJUDGED and str(verdict).startswith("Could not judge")
    assert cause in str(verdict)


def test_what_the_user_left_out_is_no_gap_and_a_fault_fails_whatever_is_not_known(own_store, web, spidered):
    site = Site(web, "a.test", SOUND | {"/a": Response(404), "/robots.txt": text("User-agent: *\nDisallow: /b")})
    assert judged(own_store, spidered(site, exclude=("/a",))).result is Result.PASSED
    assert judged(own_store, spidered(site, depth=0)).result is Result.PASSED
    assert judged(own_store, spidered(site, max=2, ignore_robots=True)).result is Result.FAILED


def test_a_stored_run_passes_only_if_it_is_whole_and_the_question_is_about_something(own_store, web, spidered, run):
    whole = spidered(Site(web, "a.test", SOUND), series=run)
    query = Query(own_store, whole, options={"fail_on": "error"}, asked_as=run)
    assert gate.verdict(query).result is Result.PASSED
    for state in (State.PAUSED, State.CANCELLED):
        assert judged(own_store, replace(whole, state=state)).gaps == [f"{whole.name} is {state}"]
    with analysed(replace(query, memo={}), "url:/elsewhere") as nothing:
        assert gate.verdict(nothing).gaps == ["there is no page to audit"]
    assert judged(own_store, whole, fail_on="warning", issues=("orphan",)).gaps == ["no sitemap was read"]
    with pytest.raises(InputError, match="could never fail"):
        judged(own_store, whole, issues=("missing-h1",))

    runs.update(own_store, spidered(Site(web, "b.test", SOUND), series=run).id, state=State.FAILED)
    assert "the newest run of the series" in str(gate.verdict(query))
    assert gate.verdict(replace(query, asked_as=whole.name)).result is Result.PASSED


def test_broken_means_the_same_everywhere_and_a_slice_has_the_links_on_its_pages(own_store, web, spidered):
    answers = {"/999": Response(999), "/403": Response(403), "/403.png": Response(403), "/404": Response(404)}
    outside = Site(web, "out.test", answers)
    image = f'<img alt src="{outside.url("/403.png")}">'
    pages = {"/a": page(links("/gone", "/both", "/nowhere")), "/nowhere": Response(301)}
    pages["/b"] = page(links("/both", *map(outside.url, ["/999", "/403", "/404"])) + image)
    site = Site(web, "a.test", SOUND | pages)
    query = Query(own_store, spidered(site, check_external=True))
    broken, audit = (analyses_of("spider")[name] for name in ("broken", "audit"))
    in_audit = {row["target"] for row in audit.rows(query) if row["severity"] == "error"}
    assert {row["url"] for row in broken.rows(query)} == in_audit
    assert {url.rpartition("/")[2] for url in in_audit} == {"gone", "both", "nowhere", "404", "403.png"}

    def sliced(where):
        with analysed(Query(own_store, query.run), where) as part:
            return {row["url"].rpartition("/")[2]: row["inlinks"] for row in broken.rows(part)}

    assert sliced(f"url:{site.url('/a')}") == {"gone": 1, "both": 1, "nowhere": 1}
    assert sliced("status:404") == {"gone": 1, "both": 2, "404": 1}


def test_junit_names_stay_when_ranks_and_counts_move(own_store, web, spidered):
    def names(favourite, *more):
        faulty = page(links("/gone", "https://out.test/", *more), title="", words="The same")
        site = Site(web, "a.test", {"/": page(links("/a", "/b", "/c")), "/a": faulty, "/b": faulty})
        site.pages["/c"] = page(links(favourite))
        junit.write(Query(own_store, spidered(site)), stream := io.BytesIO())
        cases = ElementTree.fromstring(stream.getvalue()).iter("testcase")
        return sorted((case.get("classname"), case.get("name")) for case in cases)

    first = names("/a")
    assert first == names("/b", "https://other.test/")
    assert {"broken-link", "missing-title", "duplicate-content", "not-checked"} <= {suite for suite, _ in first}


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("/" + "a*" * 2_000_000, "line 1 of .* 16,484 characters"),
        ("/\n" * 2_000_000, "100,000 lines"),
        ("".join(f"/{n}{'a*' * 500} on /page\n" for n in range(3000)), "100,000 characters in patterns"),
    ],
    ids=["rule", "lines", "patterns"],
)
def test_a_huge_ignore_file_is_refused(tmp_path, content, limit):
    (path := tmp_path / "ignore.txt").write_text(content)
    with pytest.raises(ValueError, match=limit):
        ignore.read(path)
