"""Our own side fails: the resolver, the network, descriptors, the disk. No live site may be called dead."""

import ctypes
import os
import resource
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.census import Sites
from tests.support.machine import TRAWL, Machine, eventually
from tests.support.web import LoggedWeb

pytestmark = pytest.mark.fault
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
FLEET = ["--workers", 2, "--site-workers", 0, "--no-web"]
PACED = ["--batch-size", 50, "--rate", 40, "--timeout", 5, "--retries", 0, "--detach"]
CLONE_NEWNET = 0x40000000


def shell(command):
    subprocess.run(command, shell=True, check=True)


def says(machine, run, words):
    return eventually(lambda: (now := machine.progress(run)) and words in " ".join(now.waiting))


def under_way(machine, web, run):
    sites = Sites(web, machine.folder, 600)
    machine("up", *FLEET)
    machine(*sites.census(run, *PACED))
    eventually(lambda: len(web.requests) > 120)
    return sites


@pytest.fixture
def own_network(tenant):
    """This thread, and all that it starts, in a network of their own. The databases are reached by Unix sockets."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as outer:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            shell("ip link set lo up")
            with LoggedWeb(tenant.folder) as web:
                yield web
        finally:
            assert libc.setns(outer.fileno(), CLONE_NEWNET) == 0


@pytest.mark.parametrize("cached", [False, True], ids=["wholly", "but for its cache"])
def test_the_resolver_gone_for_a_minute(tenant, web, run, cached):
    sites = under_way(tenant, web, run)
    cache = set(web.queries) if cached else set()
    web.on_query = lambda name, answer: answer if name in cache else None
    time.sleep(30)
    tenant("pause", run)  # as Ctrl-C does
    time.sleep(10)
    tenant(*sites.census(run, *PACED))
    time.sleep(25)
    says(tenant, run, "no resolver")
    web.on_query = lambda name, answer: answer
    sites.assert_whole(tenant, run)


@as_root
@pytest.mark.skipif(not shutil.which("nft"), reason="needs nftables")
@pytest.mark.parametrize(
    ("cut", "mend"),
    [
        ("ip link set lo down", "ip link set lo up"),
        (
            "nft 'add table inet cut; add chain inet cut entry { type filter hook input priority 0; }; "
            "add rule inet cut entry meta l4proto tcp drop'",
            "nft delete table inet cut",
        ),
    ],
    ids=["no route", "silence, while the resolver answers"],
)
def test_the_network_gone_for_a_minute(tenant, own_network, run, cut, mend):
    sites = under_way(tenant, own_network, run)
    shell(cut)
    time.sleep(60)
    says(tenant, run, "so work waits")
    shell(mend)
    sites.assert_whole(tenant, run)
    assert {record["url"][:6] for record in tenant.export(run)} == {"https:"}


@as_root
def test_one_machine_without_a_network_leaves_its_work_to_the_others(tenant, web, run):
    sites = Sites(web, tenant.folder, 600)
    tenant(*sites.census(run, "--batch-size", 100, "--rate", 60, "--detach"))
    tenant.start("worker", "census", program=["unshare", "--net", *TRAWL])
    eventually(lambda: tenant.store.db.batches.find_one({"state": "running"}))
    tenant("up", *FLEET)
    sites.assert_whole(tenant, run, seconds=280)


def test_a_resolver_that_drops_queries_above_200_a_second(tenant, web, run):
    seconds = Counter()

    def limited(name, answer):
        seconds[int(time.monotonic())] += 1
        return answer if seconds[int(time.monotonic())] <= 200 else None

    web.on_query = limited
    sites = Sites(web, tenant.folder, 4000)
    tenant(*sites.census(run, "--retries", 0, "--workers", 2))
    sites.assert_whole(tenant, run)
    assert max(seconds.values()) > 200


def test_a_limit_of_256_descriptors(machine, web, run):
    sites = Sites(web, machine.folder, 1000, hold_after=100)
    command = machine.start(
        *sites.census(run, "--per-address", 1000, "--retries", 0, "--workers", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    says(machine, run, "256 descriptors")
    sites.release()
    assert command.wait() == 0
    machine("up", *FLEET)
    sites.assert_whole(machine, run)


@as_root
def test_a_full_disk(tmp_path, web, run):
    machine = Machine(tmp_path)
    machine.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=900m", "tmpfs", machine.home], check=True)
    try:
        sites = Sites(web, machine.folder, 2000, hold_after=150)
        machine("up", *FLEET)
        machine(*sites.census(run, "--batch-size", 50, "--concurrency", 20, "--rate", 40, "--detach"))
        sites.await_middle(machine, run)
        with suppress(OSError), (machine.home / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))
        sites.release()
        time.sleep(70)  # past a checkpoint of MongoDB's
        status = machine.start("status", run)
        status.wait()
        assert "is full" in status.log.read_text()
        assert len(web.requests) < 2000
        (machine.home / "ballast").unlink()
        sites.assert_whole(machine, run)
    finally:
        machine.close()
        subprocess.run(["umount", "--lazy", machine.home], check=True)
