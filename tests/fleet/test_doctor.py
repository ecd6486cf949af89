"""`trawl doctor`, against servers and resolvers on loopback."""

import json
import resource
import socket
from dataclasses import replace

import dns.rcode
import dns.rrset
import pytest

from trawl.core.jobs.census import CensusOptions
from trawl.core.store import runs
from trawl.core.store.connections import Store
from trawl.doctor import machine as limits
from trawl.doctor import resolver, servers


def troubles(findings):
    found = [each for each in findings if each.level != "ok" and each.check not in ("disk", "firewall")]
    assert all(each.advice for each in found)
    return [f"{each.level}: {each.message}" for each in found]


def test_a_sound_machine_passes_and_is_left_as_it_was(tenant, web):
    found = json.loads(tenant("doctor", "--resolver", web.resolver, "--rate", 5, "--json").stdout)
    passed = {each["check"] for each in found if each["level"] == "ok"}
    assert passed >= {"MongoDB", "Redis", "clock", "fleet"}
    assert {each["check"] for each in found} >= {"resolver", "descriptors", "disk"}
    assert {name for name in web.queries if not name.endswith(".invalid")} == {"example.com"}
    assert not tenant.store.db.list_collection_names()


def test_each_failure_is_told_with_its_cure_and_without_passwords(machine, web):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        env = {"TRAWL_MONGO_URL": "mongo://u:hunter2@db", "TRAWL_REDIS_URL": "unix://:hunter2@/nowhere/redis.sock"}
        done = machine("doctor", "--resolver", f"127.0.0.1:{silent.getsockname()[1]}", env=env, code=1)
    for words in ("not a usable MongoDB URL", "It should look like", "Check that it runs", "does not answer"):
        assert words in done.stdout
    assert done.stderr == "trawl: 3 checks failed\n"
    assert "hunter2" not in done.stdout


def test_the_names_of_a_list_are_looked_up_and_no_site_is_contacted(tenant, web):
    listed = "rank,domain\n" + "".join(f"{number},site-{number}.test\n" for number in range(1, 30))
    tenant("doctor", "--resolver", web.resolver, "--rate", 5, "--list", "-", stdin=listed)
    assert {name for name in web.queries if name.endswith(".test")} == {f"site-{n}.test" for n in range(1, 11)}
    assert not web.requests


@pytest.mark.parametrize("refusing", [False, True])
def test_a_resolver_that_sheds_load_is_found_out(web, refusing):
    seen = set()

    def shed(name, answer):
        first_time = name not in seen
        seen.add(name)
        if not first_time or len(seen) < 3 or len(seen) % 2:
            return answer
        answer.set_rcode(dns.rcode.REFUSED)
        return answer if refusing else None

    web.on_query = shed
    [finding] = resolver.check(web.resolver, 200, [f"site-{number}.test" for number in range(20)])
    assert (finding.level, "cannot keep up: it dropped" in finding.message) == ("warning", True)
    assert "unbound" in finding.advice


def test_dead_domains_are_not_held_against_the_resolver(web):
    web.on_query = lambda name, answer: (name.startswith("dead") and answer.set_rcode(dns.rcode.SERVFAIL)) or answer
    [finding] = resolver.check(web.resolver, 200, ["live.test", "dead-1.test", "dead-2.test"])
    assert "dropped" not in finding.message
    assert "3 queries" in finding.message


def test_a_resolver_that_lies_or_fails_is_named(web):
    def invent(name, answer):
        answer.set_rcode(dns.rcode.NOERROR)
        answer.answer.append(dns.rrset.from_text(f"{name}.", 0, "IN", "A", "127.0.0.1"))
        return answer

    web.on_query = invent
    assert "invents addresses" in troubles(resolver.check(web.resolver, 200, ["a.test"]))[0]
    web.on_query = lambda name, answer: answer.set_rcode(dns.rcode.SERVFAIL) or answer
    assert troubles(resolver.check(web.resolver, 200, [])) == [f"failed: {web.resolver} answers SERVFAIL"]


@pytest.mark.parametrize(
    ("delays", "dropped", "level", "words"),
    [
        ([0.01] * 1990, 10, "ok", "kept up with 2,000 queries at 1,000 a second, answering in 10 ms"),
        ([0.01] * 400, 1600, "warning", "keep --rate under 100."),
        ([1.5] * 2000, 0, "warning", "took over 1.5 s"),
        ([], 0, "warning", "resolved none"),
    ],
)
def test_the_verdict_on_a_load(delays, dropped, level, words):
    finding = resolver.judge("127.0.0.1:53", resolver.Load(1000, 2000, delays, dropped))
    assert (finding.level, words in f"{finding.message} {finding.advice}") == (level, True)


def test_the_limits_of_a_machine(tmp_path):
    assert [limits.descriptors(limit).level for limit in (256, 1024, 4096)] == ["warning", "warning", "ok"]
    assert [limits.room(free, "").level for free in (2**20, 2**30, 2**35)] == ["failed", "warning", "ok"]
    assert limits.clock(-2, "MongoDB").level == "ok"
    assert "3,600 s behind MongoDB" in troubles([limits.clock(-3600, "MongoDB")])[0]
    (tmp_path / "file").touch()
    assert "cannot write to" in limits.folder(tmp_path / "file/home", "TRAWL_HOME").message

    assert not list(limits.connection_tracking(tmp_path))
    for used, most, levels in [(0, 8192, []), (9, 8192, ["warning"]), (9, 2**18, ["ok"]), (2**18, 2**18, ["warning"])]:
        (tmp_path / "nf_conntrack_count").write_text(f"{used}\n")
        (tmp_path / "nf_conntrack_max").write_text(f"{most}\n")
        assert [each.level for each in limits.connection_tracking(tmp_path)] == levels


def test_a_stalled_run_half_a_fleet_and_a_newer_format(trawl, store):
    assert troubles(servers.check(store)) == []
    runs.finish_planning(store, runs.create(store, "top", "census", "census", CensusOptions(), {}).id, 1)
    assert "warning: top: no worker is alive" in troubles(servers.check(store))[0]

    half = Store(replace(trawl.settings, external_mongo=store.settings.external_mongo))
    assert "TRAWL_REDIS_URL is not set" in troubles(servers.check(half))[0]
    half.close()

    store.db.meta.update_one({"_id": "format"}, {"$set": {"version": 99}})
    [trouble] = troubles(servers.check(store))
    assert trouble.startswith("failed: this database has format 99")


@pytest.mark.parametrize(("used", "limit", "level"), [(100, 1024, "ok"), (900, 1024, "warning"), (90, 256, "warning")])
def test_mongodb_s_descriptors_are_judged(used, limit, level):
    assert limits.mongodb_descriptors(used, limit, own=True).level == level


def test_mongodb_s_descriptors_are_counted(trawl):
    [message] = [each.message for each in servers.check(trawl.store) if "descriptors" in each.message]
    mongod = trawl.programs()["mongodb"]
    assert f"of its {mongod.rlimit(resource.RLIMIT_NOFILE)[0]:,} descriptors" in message
