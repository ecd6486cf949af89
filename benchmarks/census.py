"""The census on a fast, a mixed and a rough web, and beside other clients, each on one core, in one run.

.venv/bin/python -m benchmarks.census --scrapy-python /path/to/python-with-scrapy
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import psutil

from benchmarks import fleet, tls_web
from benchmarks.fleet import TRAWL, timed
from trawl.core.store import runs

PEERS = Path(__file__).with_name("peers")


def measure(label: str, hosts: int, *argv: object) -> str:
    """Run a command, print its rate and what it cost the core that it is pinned to, and return its output."""

    def busy() -> float:
        times = psutil.cpu_times(percpu=True)[min(os.sched_getaffinity(0))]
        return times.user + times.nice + times.system + times.irq + times.softirq

    before = busy()
    seconds, output = timed(*argv)
    print(f"{label}: {hosts / seconds:.0f}/s, {(busy() - before) * 1000 / hosts:.2f} ms of CPU a domain", end="; ")
    return output


def census(folder: Path, name: str, hosts: list[str], *flags: object) -> None:
    listing = folder / f"{name}.txt"
    listing.write_text("\n".join(hosts))
    measure(f"Trawl, {name} list", len(hosts), *TRAWL, "census", listing, "--name", name, "--allow-private", *flags)
    store = fleet.store()
    results = list(runs.named(store, name).collection(store).find({}, ["domain", "outcome", "tls.verified"]))
    wrong = sum(each["outcome"] != tls_web.outcome_of(each["domain"]) for each in results) + len(hosts) - len(results)
    unverified = sum(not each["tls"]["verified"] for each in results if each.get("tls"))
    print(f"{wrong} wrong outcomes, {unverified} unverified")


def peer(label: str, folder: Path, hosts: int, ca_file: Path, *program: object) -> None:
    (folder / "peer.txt").write_text("\n".join(tls_web.fast_hosts(hosts)))
    print(f"{int(measure(label, hosts, *program, folder / 'peer.txt', ca_file)):,} heads")


@click.command(help=__doc__)
@click.option("--hosts", default=30_000, help="The size of each list.")
@click.option("--scrapy-python", help="An interpreter that has Scrapy. Without it, Scrapy is left out.")
def main(hosts: int, scrapy_python: str | None) -> None:
    tls_web.isolate()
    with fleet.scratch_home() as folder, tls_web.serving(folder) as ca_file:
        if shutil.which("go"):
            build = ["go", "build", "-o", folder / "go", PEERS / "census_go.go"]
            subprocess.run(build, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
            peer("Go's net/http", folder, hosts, ca_file, folder / "go")
        if scrapy_python:
            peer("Scrapy", folder, hosts // 10, ca_file, scrapy_python, PEERS / "census_scrapy.py")
        peer("Bare libcurl", folder, hosts, ca_file, sys.executable, PEERS / "census_libcurl.py")
        timed(*TRAWL, "up")
        census(folder, "fast", tls_web.fast_hosts(hosts), "--ca-file", ca_file)
        census(folder, "mixed", tls_web.mixed_hosts(hosts), "--ca-file", ca_file)
        tls_web.lose_packets(percent=1)
        census(folder, "rough", tls_web.rough_hosts(hosts), "--ca-file", ca_file, "--resolver", tls_web.SLOW_RESOLVER)


if __name__ == "__main__":
    main()
