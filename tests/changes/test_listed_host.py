"""What changes of a listed host are its own certificate, aliases and headers."""

from collections import Counter

import pytest

from tests.analyses.seeding import ask, census, named, pick, site
from tests.changes.test_sites import told
from tests.support.chains import (
    BAD,
    HOST,
    HSTS,
    IDP,
    INCOMPLETE,
    NOW,
    OWN,
    UNCHAINED,
    VERDICT_ONLY,
    WWW,
    certificate,
    chain,
    response,
    unanswered,
)
from trawl.analysis.base import Query
from trawl.analysis.census.changes import sites
from trawl.core.store import runs
from trawl.operations.changes import between
from trawl.operations.schedules import digests


def direct(*lines, night=0, **fields):
    return chain(response(OWN, *lines, **fields), night=night)


def to_idp(own=None, idp=None, night=0):
    return chain(response(OWN) | (own or {}), response(IDP) | (idp or {}), night=night)


def to_www(own=None, www=None):
    return chain(response(OWN) | (own or {}), response(WWW) | (www or {}))


def tls(*args, **facts):
    return {"tls": certificate(*args, **facts)}


DANGLING = unanswered("dns_not_found", ["shop.gone.test"])
SHORT_LIVED = certificate(2.5, life=160 / 24)
TOLD = {
    "own near its end": (to_idp(tls(15)), to_idp(tls(15), night=2), ["worse certificate"]),
    "own goes bad": (to_idp(), to_idp(tls(**BAD)), ["worse certificate"]),
    "own issuer": (to_idp(), to_idp(tls(issuer="Heron")), ["neutral certificate"]),
    "own protocol": (to_idp(), to_idp(tls(version="TLSv1.2")), ["worse tls"]),
    "own HSTS": (to_idp(response(OWN, HSTS)), to_idp(), ["worse policy"]),
    "own HTTPS": (to_idp(), chain(response(f"http://{HOST}/"), response(IDP)), ["worse scheme"]),
    "old hop goes bad": (to_idp({"tls": VERDICT_ONLY}), to_idp(tls(**BAD)), ["worse certificate"]),
    "www near its end": (to_www(), to_www(www=tls(3)), ["worse certificate"]),
    "one for both hosts": (to_www(), to_www(tls(3), tls(3)), ["worse certificate"]),
    "it leaves": (direct(HSTS), to_idp(), ["neutral redirect"]),
    "it leads to an error": (to_idp(), to_idp(idp={"status": 404}), ["worse status"]),
    "160 hours, not renewed": (direct(tls=SHORT_LIVED), direct(tls=SHORT_LIVED, night=1), ["worse certificate"]),
    "30 days, not renewed": (direct(**tls(8, life=30)), direct(**tls(8, life=30), night=1), ["worse certificate"]),
    "back, and bad": (unanswered("timeout", []), direct(**tls(**BAD)), ["better outcome", "worse certificate"]),
    "asked at last, and bad": (unanswered("blocked", None), direct(**tls(**BAD)), ["worse certificate"]),
    "silent, and bad": (unanswered("reset", [], **tls()), unanswered("reset", [], **tls(**BAD)), ["worse certificate"]),
    "no longer completed": (direct(**tls(**INCOMPLETE)), direct(**tls(80, **UNCHAINED)), ["worse certificate"]),
    "it dangles": (direct(cname=["shop.gone.test"]), DANGLING, ["worse outcome", "worse cname"]),
    "a typo dangles": (unanswered("dns_not_found", []), DANGLING, ["worse cname"]),
    "a dead host dangles": (unanswered("timeout", None), DANGLING, ["worse cname"]),
    "it is cleared up": (DANGLING, unanswered("dns_not_found", []), ["better cname"]),
    "another provider": (direct(cname=["a.one.test"]), direct(cname=["a.two.test"]), ["neutral cname"]),
    "a bare provider": (direct(cname=["one.test"]), direct(cname=["two.test"]), ["neutral cname"]),
    "a first provider": (direct(), direct(cname=["a.one.co.uk"]), ["neutral cname"]),
    "behind its own name": (
        direct(cname=["lb.corp.test", "a.one.co.uk"]),
        direct(cname=["lb.corp.test", "a.two.co.uk"]),
        ["neutral cname"],
    ),
    "before a redirect": (to_idp({"cname": ["a.one.test"]}), to_idp({"cname": ["a.two.test"]}), ["neutral cname"]),
    "of www": (to_www(www={"cname": ["a.one.test"]}), to_www(www={"cname": ["a.two.test"]}), ["neutral cname"]),
    "of a dead host": (unanswered("refused", ["a.one.test"]), unanswered("refused", ["a.two.test"]), ["neutral cname"]),
}


@pytest.mark.parametrize("name", TOLD)
def test_what_happens_to_the_listed_host_is_told(name):
    before, after, expected = TOLD[name]
    assert told(before, after) == expected


QUIET = {
    "its certificate": (to_idp(), to_idp(idp=tls(2, issuer="Heron", version="TLSv1.2", **BAD))),
    "its headers": (to_idp(idp=response(IDP, HSTS, "Server: nginx", "Set-Cookie: a=1; Secure")), to_idp()),
    "its alias": (to_idp(idp={"cname": ["a.one.test"]}), to_idp(idp={"cname": ["a.two.test"]})),
    "its bot wall": (to_idp(), to_idp(idp={"status": 403, "challenged": True})),
    "a renewal": (direct(**tls(10.5, life=30)), direct(**tls(31, life=30), night=1)),
    "160 hours, renewed": (direct(tls=SHORT_LIVED), direct(**tls(7, life=160 / 24), night=1)),
    "30 days, with 13 left": (direct(**tls(15, life=30)), direct(**tls(15, life=30), night=2)),
    "an edge": (direct(cname=["d1.cloudfront.net"]), direct(cname=["d2.cloudfront.net"], ip="192.0.2.9")),
    "a provider's provider": (direct(cname=["a.one.test", "x.test"]), direct(cname=["b.one.test", "y.test"])),
    "an old hop": (
        to_idp({"tls": VERDICT_ONLY, "cname": None}),
        to_idp(tls(2, issuer="Heron") | {"cname": ["a.test"]}),
    ),
    "an old missing name": (unanswered("dns_not_found", None), DANGLING),
    "an old omitted intermediate": (direct(HSTS, **tls(**UNCHAINED)), direct(HSTS, **tls(**INCOMPLETE))),
    "no tls": (direct(HSTS, "Set-Cookie: a=1", tls=None), direct(HSTS, "Set-Cookie: a=1", **tls(**BAD))),
    "no verdict": (direct(HSTS, **tls(verified=None)), direct(HSTS)),
    "no start": (direct(**tls(10, life=30, not_before=None)), direct(**tls(10, life=30))),
    "no legacy": (direct(), direct(**tls(legacy=True))),
}


@pytest.mark.parametrize("name", QUIET)
def test_routine_what_is_another_sites_and_what_is_not_recorded_are_no_change(name):
    one, other = QUIET[name]
    assert sites.compare(one, other, Counter()) == sites.compare(other, one, Counter()) == []


def test_an_omitted_intermediate_is_told_and_costs_no_grade():
    [change] = sites.compare(direct(HSTS), direct(HSTS, **tls(**INCOMPLETE)), Counter())
    assert change.change == "certificate" and "omits an intermediate" in change.after


def test_a_new_host_is_worse_only_if_it_comes_with_a_fault(store):
    faulty = {
        "bad": site(**tls(**BAD)),
        "ending": site(**tls(2)),
        "legacy": site(**tls(legacy=True)),
        "dangling": {"outcome": "dns_not_found", "cname": ["gone.test"]},
    }
    sound = {
        "good": site(**tls(5, life=160 / 24)),
        "plain": site(url="http://plain.test/", tls=None),
        "typo": {"outcome": "dns_not_found", "cname": []},
        "away": chain(response("https://away.test/"), response(IDP, **tls(**BAD))),
    }
    earlier = census(store, named(old_test=site()))
    later = census(store, named(old_test=site(), **{f"{name}_test": each for name, each in (faulty | sound).items()}))
    rows = pick(between(Query(store, later), earlier).rows(), "subject", "change", "direction")
    assert {(subject, direction) for subject, change, direction in rows if change == "added"} == {
        *((f"{name}.test", "worse") for name in faulty),
        *((f"{name}.test", "neutral") for name in sound),
    }
    assert [row for row in rows if row[1] != "added"] == [
        ("bad.test", "certificate", "worse"),
        ("ending.test", "certificate", "worse"),
        ("dangling.test", "cname", "worse"),
        ("legacy.test", "tls", "worse"),
    ]


def test_a_series_tells_of_a_fault_of_a_host_that_its_last_run_did_not_reach(store):
    made = (
        census(store, named(a_test=site()), "cancelled", 3),
        census(store, named(b_test=site(tls=BAD), c_test=site())),
    )
    for run in made:
        runs.update(store, run.id, series="nightly")
    earlier, later = (runs.by_id(store, run.id) for run in made)
    rows = between(Query(store, later), earlier).rows()
    assert pick(rows, "subject", "change") == [("b.test", "certificate"), ("a.test", "removed")]


def test_a_routine_renewal_sends_no_digest_and_a_missed_one_does(store):
    def digest(after):
        report = digests.compare(store, census(store, [after]), census(store, [direct(tls=SHORT_LIVED)]), None)
        return digests.write("nightly", "run", report, None, NOW)

    assert digest(direct(**tls(7, life=160 / 24), night=1)) is None
    assert "it expires in 36 hours" in digest(direct(tls=SHORT_LIVED, night=1)).body


def test_sites_that_trawl_failed_on_in_both_runs_are_not_counted_as_compared(store):
    records = [site(), {"outcome": "failed"}, {"outcome": "blocked"}, site(status=429)]
    found = between(Query(store, census(store, records)), census(store, records))
    assert found.compared == 2
    assert [note.split()[2] for note in found.notes()] == ["2", "1"]


def test_diff_compares_only_the_sites_that_both_runs_judged(store):
    whole = census(store, [site("X-Both: a", "X-Lost: a"), site("X-Both: a", "X-Failed: a"), site("X-Unreached: a")])
    cancelled = census(store, [site("X-Both: b"), {"outcome": "failed"}], "cancelled", 3)
    fields = "name", "change", "sites_before", "sites"
    rows = pick(ask(store, cancelled, "diff", against=whole.name), *fields)
    assert rows == [("x-both", "changed", 1, 1), ("x-lost", "vanished", 1, 0)]
    rows = pick(ask(store, whole, "diff", against=cancelled.name), *fields)
    assert rows == [("x-both", "changed", 1, 1), ("x-lost", "appeared", 0, 1)]
