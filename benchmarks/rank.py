"""`trawl rank` beside networkx on a stored run of a million pages. Times and memory are of whole commands.

.venv/bin/python -m benchmarks.rank
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np

from benchmarks import fleet
from benchmarks.fleet import TRAWL, timed
from trawl.core.entries import key_of
from trawl.core.jobs.spider import SpiderOptions
from trawl.core.store import runs, schema
from trawl.core.store.connections import Store
from trawl.core.store.crawl.packing import pack_keys

RUN = "million"


def fill(store: Store, pages: int) -> None:
    """Records as the spider stores them. A page has ten distinct links: three near it, seven that favour a few."""
    schema.prepare(store)
    run = runs.create(store, RUN, "spider", "sites", SpiderOptions(), {"seeds": ["https://big.test/pages/0.html"]})
    urls = [f"https://big.test/pages/{page}.html" for page in range(pages)]
    keys, chance = [key_of(url) for url in urls], np.random.default_rng(0)
    common = {"role": "page", "outcome": "ok", "status": 200, "error": None, "challenged": False, "attempts": 1}
    common |= {"elapsed_ms": 20, "fetched_at": store.now(), "depth": 1, "content_type": "text/html", "bytes": 3000}
    for first in range(0, pages, 10_000):
        records = []
        for page, far in enumerate((pages * chance.random((min(10_000, pages - first), 12)) ** 3).astype(int), first):
            near = [(page + step) % pages for step in (1, 2, 3)]
            links = list(dict.fromkeys([page, *near, *far.tolist()]))[1:11]
            record = {"_id": keys[page], "url": urls[page], **common, "title": f"Page {page}"}
            records.append(record | {"links": [urls[n] for n in links], "targets": pack_keys([keys[n] for n in links])})
        run.collection(store).insert_many(records)
    runs.update(store, run.id, state="done", planned=True, total=pages, tally={"ok": pages}, finished_at=store.now())


def measured(name: str, *argv: object) -> tuple[float, dict[str, float]]:
    """It is started by a small process, because a child's peak memory counts its parent's."""
    report = "import os,sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    began = time.monotonic()
    printed = subprocess.run([sys.executable, "-c", report, *map(str, argv)], stdout=subprocess.PIPE, text=True).stdout
    seconds = time.monotonic() - began
    rows, _, peak = printed.strip().rpartition("\n")
    print(f"{name}: {seconds:.1f} s, {int(peak) * 1024 / 1e6:,.0f} MB")
    return seconds, {row["url"]: row["rank"] for row in json.loads(rows)}


def compare() -> None:
    trawl, ours = measured("Trawl", *TRAWL, "rank", RUN, "--reset", "--top", 100, "--json")
    networkx, theirs = measured("networkx", sys.executable, Path(__file__).with_name("peers") / "rank_networkx.py", RUN)
    apart = max(abs(rank - theirs[url]) for url, rank in ours.items())
    print(f"Trawl is {networkx / trawl:.1f} times as fast. The top 100 ranks differ by at most {apart:.1e}")


@click.command(help=__doc__)
@click.option("--pages", default=1_000_000)
def main(pages: int) -> None:
    with fleet.scratch_home():
        timed(*TRAWL, "up", "--workers", 0, "--site-workers", 0, "--no-web")
        fill(fleet.store(), pages)
        compare()


if __name__ == "__main__":
    main()
