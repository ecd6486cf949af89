"""The spider beside wget and Scrapy on one site, each on one core. Times are of whole commands.

.venv/bin/python -m benchmarks.spider --scrapy-python /path/to/python-with-scrapy
"""

import statistics
import subprocess
import time
from pathlib import Path

import click

from benchmarks import fleet, static_site
from benchmarks.fleet import TRAWL, timed
from trawl.core.store.queue import presence

DOCS = "/usr/share/doc/python3.11/html"  # Debian's python3.11-doc


def wget_seconds(site: static_site.Site, start: str, folder: Path) -> float:
    """It exits with 8 if any link is broken, so its log is the check."""
    began = time.monotonic()
    recursive = ["--recursive", "--level=inf", "--follow-tags=a", f"--directory-prefix={folder}"]
    subprocess.run(["wget", "--quiet", *recursive, f"--ca-certificate={site.ca_file}", start], check=False)
    return time.monotonic() - began


def tell(name: str, spans: list[float], site: static_site.Site) -> float:
    asked = site.requests()
    each = f"{len(asked)} URLs, {asked.total() / len(spans):.0f} requests a run"
    print(f"{name}: {statistics.median(spans):.2f} s ({min(spans):.2f} to {max(spans):.2f}); {each}")
    return statistics.median(spans)


@click.command(help=__doc__)
@click.option("--site", "root", default=DOCS, type=click.Path(exists=True, path_type=Path), help="Has an index.html.")
@click.option("--times", default=5, help="Runs of Trawl and of wget. Scrapy runs once.")
@click.option("--scrapy-python", help="An interpreter that has Scrapy. Without it, Scrapy is left out.")
def main(root: Path, times: int, scrapy_python: str | None) -> None:
    with fleet.scratch_home() as folder, static_site.serving(root, folder) as site:
        start = f"{site.url}/index.html"
        timed(*TRAWL, "up")
        while len(presence.workers(fleet.store())) < sum("-" in name for name in fleet.programs()):
            time.sleep(0.5)
        spider = [*TRAWL, "spider", start, "--delay", 0, "--ca-file", site.ca_file]
        trawl = tell("Trawl", [timed(*spider, "--name", f"run-{n}")[0] for n in range(times)], site)
        timed(*TRAWL, "down")
        wget = tell("wget", [wget_seconds(site, start, folder / f"wget-{n}") for n in range(times)], site)
        print(f"  Trawl is {wget / trawl:.2f} times as fast")
        if scrapy_python:
            seconds, _ = timed(scrapy_python, Path(__file__).with_name("peers") / "spider_scrapy.py", start)
            print(f"  Trawl is {tell('Scrapy', [seconds], site) / trawl:.2f} times as fast")


if __name__ == "__main__":
    main()
