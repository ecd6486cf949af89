"""`analyze grades`, `csp` and `technologies`."""

import json
from collections import Counter

import pytest

from tests.analyses.seeding import ask, census, pick, site
from trawl.analysis.base import Query, analyses_of
from trawl.analysis.census.details import details
from trawl.analysis.census.fingerprinting import patterns
from trawl.core.errors import InputError

STRICT = "Content-Security-Policy: default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
GOOD = (STRICT, "Strict-Transport-Security: max-age=31536000", "X-Content-Type-Options: nosniff")
RESULTS = [
    site(*GOOD, "Server: nginx/1.24.0", cname=[], page={"meta": [["generator", "WordPress 6.5"]], "truncated": False}),
    site("Content-Security-Policy: default-src 'unsafe-inline' *", "Server: nginx/1.18.0", cname=[]),
    site("Server: nginx/1.18.0", "X-Otter: 7", rank=5000, cname=["d1.cloudfront.net"]),
    site("Server: nginx", rank=5001),
    site(*GOOD, "Server: cloudflare", status=403, cname=[]),
    {"outcome": "timeout", "cname": ["d2.cloudfront.net"]},
]


@pytest.fixture(scope="module")
def run(trawl):
    return census(trawl.store, RESULTS)


def coverage(trawl, run, name, **options):
    return analyses_of("census")[name].coverage(Query(trawl.store, run, 0, options))


def test_grades_are_of_the_sites_own_answers_and_by_band(trawl, run):
    rows = ask(trawl.store, run, "grades")
    letters = [row for row in rows if row["topic"] == "grade"]
    assert pick(letters, "label", "sites", "of", "share") == [("A+", 1, 4, 0.25), ("D", 3, 4, 0.75)]
    assert pick(letters[1]["bands"], "band", "sites", "of") == [("1-100", 1, 2), ("1,001-10,000", 2, 2)]
    assert (letters[1]["share 1-100"], letters[1]["examples"]) == (0.5, ["s1.test", "s2.test", "s3.test"])
    stored = run.collection(trawl.store).find()
    scanned = Counter(pair for each in stored for pair in (details(each)["tests"] or {}).items())
    counted = {(row["topic"], row["label"].replace(" ", "-")): row["sites"] for row in rows[2:]}
    assert counted == scanned
    said = coverage(trawl, run, "grades")
    assert "4 sites with a successful answer of their own; left out: 1 error or block page" in said
    assert "not checked" in said


def test_csp_flaws_are_of_the_sites_with_a_policy(trawl, run):
    rows = ask(trawl.store, run, "csp")
    assert pick(rows[:2], "severity", "finding", "sites", "of") == [
        ("high", "any", 1, 2),
        ("high", "objects-from-anywhere", 1, 2),
    ]
    assert {row["severity"] for row in rows} == {"high", "low"}
    assert "2 sites with an enforced policy, among the 4" in coverage(trawl, run, "csp")


def test_technologies_are_of_all_that_answered_and_say_what_was_not_seen(trawl, run):
    rows = {row["name"]: row for row in ask(trawl.store, run, "technologies")}
    assert pick([rows["Nginx"]], "sites", "of", "versions") == [(4, 5, {"1.18.0": 2, "1.24.0": 1})]
    assert [rows[name]["sites"] for name in ("Cloudflare", "Amazon Cloudfront", "WordPress")] == [1, 1, 1]
    versions = ask(trawl.store, run, "technologies", tech="nginx")
    assert pick(versions, "version", "sites") == [(None, 4), ("1.18.0", 2), ("1.24.0", 1)]
    assert "not recorded for 1 of them. Markup was not checked for 4" in coverage(trawl, run, "technologies")
    with pytest.raises(InputError, match="Did you mean 'Nginx'"):
        ask(trawl.store, run, "technologies", tech="ngnix")


def test_a_changed_rule_needs_no_new_census(trawl, run, tmp_path):
    path = tmp_path / "rules.json"

    def otters(pattern):
        path.write_text(json.dumps({"Otter": {"headers": {"X-Otter": pattern}}}))
        rows = ask(trawl.store, run, "technologies", fingerprints=[path])
        assert rows[0]["name"] == "Nginx"
        return [row["versions"] for row in rows if row["name"] == "Otter"]

    assert (otters("^8"), otters(r"(\d)\;version:\1")) == ([], [{"7": 1}])
    assert "Otter" not in str(ask(trawl.store, run, "technologies"))


def test_a_costly_pattern_is_named_each_time_that_its_counts_are_shown(trawl, tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT", 0.02)
    run, path = census(trawl.store, [site(f"X-A: {'a' * 99}!")]), tmp_path / "rules.json"
    path.write_text(json.dumps({"Slow": {"headers": {"X-A": "^(a|aa)+$"}}}))
    for _ in range(2):
        assert "Slow: the pattern ^(a|aa)+$ was stopped" in coverage(trawl, run, "technologies", fingerprints=[path])
