"""Large censuses: enqueueing ten million domains, fetching a million, and storing results as fast as they can come.

.venv/bin/python -m benchmarks.census_scale enqueue
.venv/bin/python -m benchmarks.census_scale fetch
.venv/bin/python -m benchmarks.census_scale store
"""

import csv
import os
import subprocess
import time
from collections import deque
from itertools import pairwise
from pathlib import Path
from urllib.request import urlopen

import click

from benchmarks import fleet, tls_web
from benchmarks.fleet import TRAWL, median_seconds, timed
from trawl.core.store import runs


@click.group(help=__doc__)
def main() -> None:
    tls_web.isolate()


def looking_times(name: str) -> tuple[float, float]:
    """Seconds for `trawl status RUN`, and for the overview."""
    status = median_seconds(lambda: timed(*TRAWL, "status", name))
    return status, median_seconds(lambda: urlopen("http://127.0.0.1:8002/").read(), 21)


def tiny_run(folder: Path, *flags: object) -> tuple[float, float]:
    (folder / "tiny.txt").write_text("\n".join(tls_web.fast_hosts(10)))
    timed(*TRAWL, "census", folder / "tiny.txt", "--name", "tiny", *flags)
    times = looking_times("tiny")
    timed(*TRAWL, "delete", "tiny")
    return times


def compare_looking(tiny: tuple[float, float], large: tuple[float, float]) -> None:
    for what, before, after in zip(("status", "the overview"), tiny, large, strict=True):
        print(f"{what}: {after * 1000:.0f} ms, against {before * 1000:.0f} ms on a tiny run")


@main.command()
@click.option("--rows", default=10_000_000)
def enqueue(rows: int) -> None:
    with fleet.scratch_home() as folder:
        listing = folder / "list.csv"
        with listing.open("w") as file:
            file.write('"Rank","Domain","Open Page Rank"\n')
            for rank in range(1, rows + 1):  # every hundredth row repeats one from far above it
                number = rank if rank % 100 else rank // 200 * 100 + 1
                file.write(f'"{rank}","site-{number * 2654435761 % 2**32:x}.test","4.20"\n')
        timed(*TRAWL, "up", "--workers", 0, "--site-workers", 0)
        tiny = tiny_run(folder, "--detach")

        def bare_pass() -> None:
            with listing.open(newline="") as file:
                deque(csv.reader(file), maxlen=0)

        bare = median_seconds(bare_pass, 3)
        began = time.monotonic()
        command = subprocess.Popen([*TRAWL, "census", listing, "--name", "large", "--detach"])
        usage = os.wait4(command.pid, 0)[2]
        seconds = time.monotonic() - began
        store = fleet.store()
        print(
            f"{seconds:.1f} s, or {seconds / bare:.1f} bare CSV passes of {bare:.1f} s; {usage.ru_maxrss / 1e3:.0f} MB"
        )
        print(f"total {runs.named(store, 'large').total:,}, of {rows - rows // 100:,} distinct domains")
        print(f"Redis holds {store.redis.info()['used_memory_peak'] / 1e6:.1f} MB at its peak")
        compare_looking(tiny, looking_times("large"))


def follow(command: str, listing: Path, hosts: int, *flags: object) -> None:
    """Run a list on the fleet that is up. Prints each tenth's pace, and what a domain cost the servers."""
    store, programs = fleet.store(), fleet.programs()
    before = {name: fleet.cpu_seconds(programs[name]) for name in ("mongodb", "redis")}
    marks, memory, done = [(time.monotonic(), 0)], 0.0, 0
    timed(*TRAWL, command, listing, "--name", "large", "--detach", *flags)
    run = runs.named(store, "large")
    while done < hosts:
        time.sleep(2)
        done = run.collection(store).estimated_document_count()
        memory = max(memory, fleet.largest_worker_mb(programs["redis"].parent()))
        if done >= len(marks) * hosts // 10:
            rate = (done - marks[-1][1]) / (time.monotonic() - marks[-1][0])
            print(f"{done:>10,}  {rate:.0f}/s  largest worker {memory:.0f} MB", flush=True)
            marks, memory = [*marks, (time.monotonic(), done)], 0.0
    rates = [(more - done) / (end - start) for (start, done), (end, more) in pairwise(marks)]
    seconds = marks[-1][0] - marks[0][0]
    print(f"{seconds:.0f} s, {hosts / seconds:.0f}/s; the last tenth ran at {rates[-1] / rates[0]:.2f} of the first")
    timed(*TRAWL, "status", "large", "--watch")
    store.db.client.admin.command("fsync")  # compressing the last pages is part of the cost
    for name, spent in before.items():
        print(f"{name}: {(fleet.cpu_seconds(programs[name]) - spent) / hosts * 1e6:.1f} µs of CPU a domain")
    sizes = store.db.command("collStats", run.collection_name("results"))
    whole = store.db.command("dbStats")["totalSize"]
    print(f"a result has {sizes['size'] / hosts:.0f} bytes; the whole database, {whole / hosts:.0f} a domain on disk")
    print(f"MongoDB wrote {programs['mongodb'].io_counters().write_bytes / hosts:.0f} bytes a domain")
    print(f"Redis holds {store.redis.info()['used_memory_peak'] / 1e6:.1f} MB at its peak")
    print(runs.named(store, "large").tally)


def write_hosts(folder: Path, hosts: int) -> Path:
    (folder / "large.txt").write_text("\n".join(tls_web.fast_hosts(hosts)))
    return folder / "large.txt"


@main.command()
@click.option("--hosts", default=1_000_000)
def fetch(hosts: int) -> None:
    with fleet.scratch_home() as folder, tls_web.serving(folder) as ca_file:
        flags = ["--allow-private", "--ca-file", ca_file]
        timed(*TRAWL, "up")
        tiny = tiny_run(folder, *flags)
        follow("census", write_hosts(folder, hosts), hosts, *flags)
        compare_looking(tiny, looking_times("large"))


@main.command()
@click.option("--hosts", default=10_000_000)
def store(hosts: int) -> None:
    with fleet.scratch_home() as folder:
        os.environ["TRAWL_KINDS"] = "instant=benchmarks.instant"
        timed(*TRAWL, "up")
        follow("instant", write_hosts(folder, hosts), hosts)


if __name__ == "__main__":
    main()
