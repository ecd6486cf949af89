"""The spider's rate and memory on a made-up site, and on one ten times as large. The whole fleet has one core.

.venv/bin/python -m benchmarks.spider_scale [--audit]
"""

import random
import subprocess
import time
from pathlib import Path

import click
import psutil

from benchmarks import fleet, static_site
from benchmarks.fleet import TRAWL, timed
from trawl.core.store import runs

# For an audit: a style sheet and an image, and two faults on every page.
TEMPLATE = '<link rel=stylesheet href=site.css><img src=logo.png alt=Logo><a href="#main">Skip</a><a href=gone>Help</a>'


def write_site(folder: Path, size: int, audit: bool) -> None:
    """Pages of 3 kB, each with up to four children and six links to anywhere. For an audit, each link has an anchor."""
    chance = random.Random(size)
    folder.mkdir(parents=True)
    (folder / "site.css").write_text("body { background: url(logo.png) }")
    (folder / "logo.png").write_bytes(b"\x89PNG")
    for page in range(size):
        links = [*range(4 * page + 1, min(size, 4 * page + 5)), *chance.choices(range(size), k=6)]
        text = "".join(f'<p>{"Some words about the sea. " * 12}<a href="{link}.html">Page {link}</a>' for link in links)
        if audit:
            text = f'{TEMPLATE}<h1 id="start">Page {page}</h1>' + text.replace('.html"', '.html#start"')
        (folder / f"{page}.html").write_text(f"<!doctype html><title>Page {page}</title>{text}")


def crawl(site: static_site.Site, size: int, audit: bool) -> float:
    flags = ["--name", str(size), "--delay", "0", "--ca-file", str(site.ca_file), *["--audit"] * audit]
    supervisord = fleet.programs()["retry"].parent()
    assert isinstance(supervisord, psutil.Process)
    began, sizes, own = time.monotonic(), [], 0
    with subprocess.Popen(
        [*TRAWL, "spider", f"{site.url}/{size}/0.html", *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as command:
        while True:
            try:
                command.wait(0.5)
                break
            except subprocess.TimeoutExpired:
                sizes.append(fleet.largest_worker_mb(supervisord, "sites"))
                own = max(own, psutil.Process(command.pid).memory_info().rss)
    rate = size / (time.monotonic() - began)
    asked, third = site.requests(), len(sizes) // 3
    peaks = ", ".join(f"{max(sizes[at * third : (at + 1) * third + 1]):.0f}" for at in range(3))
    print(f"{size:,} pages: {rate:.0f}/s; {runs.named(fleet.store(), str(size)).tally}; {asked.total():,} requests")
    print(f"  the largest worker, in each third of the run: {peaks} MB")
    if audit:
        run = runs.named(store := fleet.store(), str(size))
        assert run.finished_at
        seconds, findings = (store.now() - run.finished_at).total_seconds(), {"part": "finding"}
        count = run.collection(store, "findings").count_documents(findings)
        print(f"  of that, {seconds:.1f} s to make {count:,} findings, in a command of {own / 1e6:.0f} MB")
    return rate


@click.command(help=__doc__)
@click.option("--pages", default=100_000, help="Of the larger site.")
@click.option("--audit", is_flag=True, help="With --audit, of pages that have assets, anchors and faults.")
def main(pages: int, audit: bool) -> None:
    with fleet.scratch_home() as folder:
        for size in (pages // 10, pages):
            write_site(folder / "site" / str(size), size, audit)
        with static_site.serving(folder / "site", folder) as site:
            timed(*TRAWL, "up", "--workers", 0, "--no-web")
            small, large = crawl(site, pages // 10, audit), crawl(site, pages, audit)
        print(f"The larger site runs at {large / small:.2f} of the smaller one's rate")


if __name__ == "__main__":
    main()
