"""Terms, analyses and grades are of the listed host itself, wherever it redirects."""

import pytest

from tests.analyses.seeding import ask, census, pick
from tests.support.chains import (
    BAD,
    HOST,
    HSTS,
    IDP,
    INCOMPLETE,
    OWN,
    VERDICT_ONLY,
    WWW,
    certificate,
    chain,
    response,
    unanswered,
)
from trawl.analysis.base import Query
from trawl.analysis.census import grading, listed, security
from trawl.operations import find

PLAIN = f"http://{HOST}/"
MINE = {"tls": certificate(2, issuer="Mine"), "cname": ["a.mine.test"], "ip": "192.0.2.7"}
THEIRS = {"tls": certificate(3, issuer="Theirs"), "cname": ["a.theirs.test"], "ip": "192.0.2.8"}
OLD = {"tls": VERDICT_ONLY, "cname": None}
RECORDS = {
    "direct": chain(response(OWN, **MINE)),
    "to idp": chain(response(OWN, **MINE), response(IDP, HSTS, **THEIRS)),
    "via http": chain(response(PLAIN, **MINE | {"tls": None}), response(OWN, **MINE), response(IDP, **THEIRS)),
    "to www": chain(response(OWN, **MINE), response(WWW, **THEIRS)),
    "only www": chain(response(WWW, **MINE)),
    "there and back": chain(response(OWN, **MINE), response(IDP, **THEIRS), response(f"{OWN}home", **MINE)),
    "old, same host": chain(response(OWN, **OLD), response(f"{OWN}home", **MINE)),
    "silent": unanswered("reset", **MINE),
    "plain to idp": chain(response(PLAIN), response(IDP, **THEIRS)),
    "old to idp": chain(response(OWN, **OLD), response(IDP, **THEIRS)),
    "without hops": chain(response(IDP, **THEIRS)),
    "without tls": chain(response(OWN, HSTS, tls=None)),
    "unfollowed": chain(response(OWN, f"Location: {IDP}", status=302)),
    "160 hours": chain(response(OWN, tls=certificate(3, life=160 / 24))),
    "160 hours, late": chain(response(OWN, tls=certificate(1, life=160 / 24))),
    "30 days": chain(response(OWN, tls=certificate(10, life=30))),
    "bad": chain(response(OWN, tls=certificate(**BAD)), response(IDP)),
    "bad www": chain(response(OWN), response(WWW, tls=certificate(**BAD))),
    "bad idp": chain(response(OWN), response(IDP, tls=certificate(**BAD))),
    "incomplete": chain(response(OWN, HSTS, tls=certificate(**INCOMPLETE))),
    "dangling": unanswered("dns_not_found", ["a.gone.test"]),
    "typo": unanswered("dns_not_found", []),
    "old typo": unanswered("dns_not_found", None),
}
NAMES = list(RECORDS)
OF_MINE = NAMES[: NAMES.index("silent") + 1]


@pytest.fixture(scope="module")
def query(own_store):
    return Query(own_store, census(own_store, [record | {"target": name} for name, record in RECORDS.items()]))


def found(query, text):
    return [NAMES[key] for key in find.select(query, text).keys()]  # noqa: SIM118


@pytest.mark.parametrize("text", ["issuer:mine", "issuer:=Mine", "expires:36h..60h", "cname:mine", "ip:192.0.2.7"])
def test_a_term_finds_the_listed_hosts_own_facts(query, text):
    assert found(query, text) == OF_MINE


def test_no_term_finds_the_facts_of_where_it_leads(query):
    assert found(query, "issuer:theirs") == found(query, "cname:theirs") == found(query, "ip:192.0.2.8") == []
    assert found(query, "cert:fault") == ["bad", "bad www", "incomplete"]


def test_what_is_not_recorded_matches_no_negation(query):
    for term in ("issuer:mine", "expires:<7d", "tls:1.2"):
        assert not {"old to idp", "without hops", "without tls"} & set(found(query, f"-{term}")), term
    assert not {"old to idp", "without hops", "old typo"} & set(found(query, "-cname:mine"))
    assert {"typo", "old typo", "dangling", "direct"} & set(found(query, "-is:dangling")) == {"typo", "direct"}


def test_python_and_mongodb_agree_on_the_listed_hosts_facts(query):
    facts = {"tls": listed.of_own_tls("$$tls"), "cname": listed.of_own_response({"$ifNull": ["$$own.cname", None]})}
    for row in query.run.collection(query.store).aggregate([{"$project": facts}]):
        record = RECORDS[NAMES[row["_id"]]]
        assert (row["tls"], row["cname"]) == (listed.own_tls(record), listed.own_response(record).get("cname"))


def test_offsite_and_dangling(query):
    offsite = ["to idp", "via http", "plain to idp", "old to idp", "without hops", "unfollowed", "bad", "bad idp"]
    assert found(query, "is:offsite") == found(query, "is:offsite grade:none") == offsite
    assert found(query, "is:dangling") == found(query, "cname:gone") == ["dangling"]
    assert found(query, "is:offsite,dangling") == [*offsite, "dangling"]
    assert "left out: 8 offsite redirects" in security.ANALYSIS.base(query)


@pytest.mark.parametrize(
    ("domain", "host", "is_offsite"),
    [
        ("shop.co.uk", "login.shop.co.uk", False),
        ("www.shop.co.uk", "shop.co.uk:8443", False),
        ("shop.co.uk", "other.co.uk", True),
        ("shop.test", "myshop.test", True),
        ("me.github.io", "you.github.io", True),
        ("192.0.2.7", "192.0.2.7:8443", False),
        ("[::1]", "shop.test", True),
    ],
)
def test_a_site_is_a_registrable_domain(domain, host, is_offsite):
    record = chain(response(f"https://{domain}/"), response(f"https://{host}/"), domain=domain)
    assert (grading.grade(record).not_graded == "offsite") is is_offsite


def test_a_grade_has_its_own_certificate_and_no_cookie_of_another_site():
    bounced = chain(response(OWN), response(IDP, "Set-Cookie: session=1"), response(OWN))
    assert grading.grade(bounced).tests["cookies"] == "cookies-not-found"
    warned = chain(response(OWN, tls=BAD), response(WWW, HSTS))
    assert grading.grade(warned).tests["strict-transport-security"] == "hsts-invalid-cert"


def test_certificates_counts_own_ones_and_lists_those_near_their_end(query):
    topics = {}
    for topic, label, sites in pick(ask(query.store, query.run, "certificates"), "topic", "label", "sites"):
        topics.setdefault(topic, {})[label] = sites
    assert topics["authority"] == {"Mine": 8, "Otter": 8, "not recorded": 3}
    assert topics["expires soon"].keys() == {*OF_MINE, "160 hours, late"}
    assert topics["fault"] == {
        "self-signed certificate": 1,
        "a redirect on the way has a bad certificate": 1,
        "the chain omits an intermediate, which browsers fetch": 1,
    }


def test_a_certificate_that_is_not_recorded_or_only_incomplete_is_not_bad(query):
    transport = {
        row["label"]: row["sites"] for row in ask(query.store, query.run, "outcomes") if row["topic"] == "https"
    }
    assert transport["HTTPS, certificate not recorded"] == transport["HTTPS, intermediate omitted"] == 1
    hsts = next(row for row in ask(query.store, query.run, "security") if row["policy"] == "HSTS")
    assert (hsts["present"], hsts["valid"]) == (2, 2)
    assert "For 1 site the certificate is not recorded" in security.ANALYSIS.base(query)
