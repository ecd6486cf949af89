"""The spider's rate and memory on a made-up site, and on one ten times as large. The whole fleet has one core.

.venv/bin/python -m benchmarks.spider_scale
"""

import random
import subprocess
import time
from pathlib import Path

import click
import psutil

from benchmarks import fleet, static_site
from benchmarks.fleet import TRAWL, timed
from core.store import runs


def write_site(folder: Path, size: int) -> None:
    """Pages of 3 kB, each with up to four children and six links to anywhere."""
    chance = random.Random(size)
    folder.mkdir(parents=True)
    for page in range(size):
        links = [*range(4 * page + 1, min(size, 4 * page + 5)), *chance.choices(range(size), k=6)]
        text = "".join(f'<p>{"Some words about the sea. " * 12}<a href="{link}.html">Page {link}</a>' for link in links)
        (folder / f"{page}.html").write_text(f"<!doctype html><title>Page {page}</title>{text}")


def crawl(site: static_site.Site, size: int) -> float:
    flags = ["--name", str(size), "--delay", "0", "--ca-file", str(site.ca_file)]
    supervisord = fleet.programs()["retry"].parent()
    assert isinstance(supervisord, psutil.Process)
    began, sizes = time.monotonic(), []
    with subprocess.Popen(
        [*TRAWL, "spider", f"{site.url}/{size}/0.html", *flags], stderr=subprocess.DEVNULL
    ) as command:
        while True:
            try:
                command.wait(0.5)
                break
            except subprocess.TimeoutExpired:
                sizes.append(fleet.largest_worker_mb(supervisord, "sites"))
    rate = size / (time.monotonic() - began)
    asked, third = site.requests(), len(sizes) // 3
    peaks = ", ".join(f"{max(sizes[at * third : (at + 1) * third + 1]):.0f}" for at in range(3))
    print(f"{size:,} pages: {rate:.0f}/s; {runs.named(fleet.store(), str(size)).tally}; {asked.total():,} requests")
    print(f"  the largest worker, in each third of the run: {peaks} MB")
    return rate


@click.command(help=__doc__)
@click.option("--pages", default=100_000, help="Of the larger site.")
def main(pages: int) -> None:
    with fleet.scratch_home() as folder:
        for size in (pages // 10, pages):
            write_site(folder / "site" / str(size), size)
        with static_site.serving(folder / "site", folder) as site:
            timed(*TRAWL, "up", "--workers", 0, "--no-web")
            small, large = crawl(site, pages // 10), crawl(site, pages)
        print(f"The larger site runs at {large / small:.2f} of the smaller one's rate")


if __name__ == "__main__":
    main()
