"""The census beside Scrapy and a bare libcurl loop, each on one core, in one run.

.venv/bin/python -m benchmarks.census --scrapy-python /path/to/python-with-scrapy
"""

import sys
from pathlib import Path

import click

from benchmarks import fleet, tls_web
from benchmarks.fleet import TRAWL, timed
from core.store import runs

PEERS = Path(__file__).with_name("peers")


def census_rate(folder: Path, name: str, hosts: list[str], ca_file: Path) -> float:
    listing = folder / f"{name}.txt"
    listing.write_text("\n".join(hosts))
    seconds, _ = timed(*TRAWL, "census", listing, "--name", name, "--allow-private", "--ca-file", ca_file)
    store = fleet.store()
    results = list(runs.named(store, name).collection(store).find({}, ["domain", "outcome", "tls"]))
    wrong = sum(each["outcome"] != tls_web.outcome_of(each["domain"]) for each in results) + len(hosts) - len(results)
    unverified = sum(not each["tls"]["verified"] for each in results if each.get("tls"))
    print(f"Trawl, {name} list: {len(hosts) / seconds:.0f}/s; {wrong} wrong outcomes, {unverified} unverified")
    return len(hosts) / seconds


@click.command(help=__doc__)
@click.option("--hosts", default=30_000, help="The size of the fast list. The mixed one is twice that.")
@click.option("--scrapy-python", help="An interpreter that has Scrapy. Without it, Scrapy is left out.")
def main(hosts: int, scrapy_python: str | None) -> None:
    tls_web.isolate()
    with fleet.scratch_home() as folder, tls_web.serving(folder) as ca_file:
        timed(*TRAWL, "up")
        fast = census_rate(folder, "fast", tls_web.fast_hosts(hosts), ca_file)
        mixed = census_rate(folder, "mixed", tls_web.mixed_hosts(2 * hosts), ca_file)
        print(f"  the mixed list runs at {mixed / fast:.2f} of the fast one")
        timed(*TRAWL, "down")
        (folder / "third.txt").write_text("\n".join(tls_web.fast_hosts(hosts // 3)))
        for name, python, script, listing in [
            ("Bare libcurl", sys.executable, "census_libcurl.py", "fast.txt"),
            ("Scrapy", scrapy_python, "census_scrapy.py", "third.txt"),
        ]:
            if python:
                seconds, heads = timed(python, PEERS / script, folder / listing, ca_file)
                rate = int(heads) / seconds
                print(f"{name}: {rate:.0f}/s, {int(heads):,} heads; Trawl runs at {fast / rate:.2f} times that")


if __name__ == "__main__":
    main()
