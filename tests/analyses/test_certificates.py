from datetime import UTC, datetime, timedelta

from tests.analyses.seeding import AWS, ask, census, pick, site
from trawl.analysis.census import certificates

NOW = datetime.now(UTC).replace(microsecond=0)


def certified(days, fields=None, **tls):
    facts = {"verified": True, "version": "TLSv1.3", "key": "EC 256", "issuer": "E1", "issuer_org": "Otter Trust"}
    return site(tls=facts | {"not_after": NOW + timedelta(days)} | tls, **fields or {})


def test_each_topic_is_counted_and_old_records_are_not_recorded(trawl):
    results = [
        certified(200),
        certified(20, issuer="E2"),
        certified(3, version="TLSv1", legacy=True, key="RSA 2048"),
        certified(-2, verified=False, error="certificate has expired", issuer=f"${AWS}", issuer_org=None),
        certified(-2, {"fetched_at": NOW - timedelta(5)}),
        certified(60) | {"hops": [{"tls": None}, {"tls": {"verified": False}}]},
        site(tls={"verified": True}),
        site(tls={"verified": False, "error": "hostname mismatch"}),
        site(tls=None, url="http://s8.test/"),
        {"outcome": "timeout"},
    ]
    rows = ask(trawl.store, census(trawl.store, results), "certificates")
    topics = {}
    for topic, label, sites in pick(rows, "topic", "label", "sites"):
        topics.setdefault(topic, {})[label] = sites
    old = {"not recorded": 2}
    assert topics == {
        "authority": {"Otter Trust": 5, "$AKIA********": 1} | old,
        "issuer": {"E1": 4, "E2": 1, "$AKIA********": 1} | old,
        "protocol": {"TLSv1.3": 5, "TLSv1": 1} | old,
        "key": {"EC 256": 5, "RSA 2048": 1} | old,
        "fault": {
            "certificate has expired": 1,
            "hostname mismatch": 1,
            "needs an old protocol or a rare cipher": 1,
            "a redirect on the way has a bad certificate": 1,
        },
        "expiry": dict.fromkeys(["expired when fetched", "expired since", "in under 7 days", "in 7 to 30 days"], 1)
        | {"in 30 to 90 days": 1, "in over 90 days": 1}
        | old,
        "expires soon": {"s2.test": 1},
    }
    assert pick(rows[:1], "share", "examples") == [(5 / 8, ["s0.test", "s1.test", "s2.test"])]
    assert pick(rows[-1:], "label", "expires") == [("s2.test", f"{NOW + timedelta(3):%Y-%m-%dT%H:%M:%SZ}")]


def test_a_cut_keeps_every_topic_and_the_soonest(trawl, monkeypatch):
    monkeypatch.setattr(certificates, "MAX_SOON", 3)
    run = census(trawl.store, [certified(20 - n, issuer=f"E{n % 2}") for n in range(10)])
    assert [row["label"] for row in ask(trawl.store, run, "certificates")][-3:] == ["s9.test", "s8.test", "s7.test"]
    rows = ask(trawl.store, run, "certificates", top=6)
    assert [row["topic"] for row in rows] == ["authority", "issuer", "protocol", "key", "expiry", "expires soon"]
    assert rows[-1]["label"] == "s9.test"
