"""Times the explorer's pages beside the overview, alone and with thirty clients, and watches a download's memory.

    trawl up --workers 0 --site-workers 0 --no-web
    python -m benchmarks.explorer [--responses N] [--public]

It reads the run `benchmark-N`, which benchmarks.queries loads and summarises. Each page is timed the first time that a
new web app is asked for it, until nothing but its facets is pending.
"""

import argparse
import re
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import requests

from benchmarks.fleet import TRAWL, store
from benchmarks.queries import INDEXED
from trawl.core.store import runs

CLIENTS = 30
_WAITING = re.compile(
    r"Counting the matches|Searching…|Looking it up|Working it out|Counting the values|being prepared"
)


@contextmanager
def serving(*flags: str) -> Iterator[tuple[str, psutil.Process]]:
    with psutil.Popen([*TRAWL, "serve", "--port", "0", *flags], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line.split()[-1] for line in server.stderr if "The web app is at" in line), server
        finally:
            server.terminate()


def fetch(url: str) -> tuple[float, int]:
    began = time.monotonic()
    while _WAITING.search((answer := requests.get(url, headers={"Accept": "text/html"}, timeout=600)).text):
        time.sleep(0.2 if answer.ok else 5)
    return time.monotonic() - began, answer.status_code


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--responses", type=int, default=1_000_000)
    parser.add_argument("--public", action="store_true")
    given = parser.parse_args()
    name, shared = f"benchmark-{given.responses}", store()
    flags = ["--public", name] * given.public
    last = runs.named(shared, name).collection(shared).find_one({"_id": given.responses - 1}) or {}
    paths = [f"sites/{last['domain']}", "headers/server", "headers/x-otter-plum", *(f"find?q={q}" for q in INDEXED)]
    paths += [f"find?q={query}&page={given.responses // 500}" for query in INDEXED[1:]]
    with serving(*flags) as (url, server):
        print(f"{'ready':45} {fetch(f'{url}/runs/{name}/downloads')[0]:6.2f} s")
        print(f"{'the list of runs' if flags else 'the overview':45} {fetch(url + '/runs/' * given.public)[0]:6.2f} s")
        for path in paths:
            seconds, status = fetch(f"{url}/runs/{name}/{path}")
            print(f"{path:45} {seconds:6.2f} s {status}", flush=True)
    with serving(*flags) as (url, server):
        fetch(f"{url}/runs/{name}/downloads")
        with ThreadPoolExecutor(CLIENTS) as pool:
            answers = list(pool.map(fetch, [f"{url}/runs/{name}/{path}" for path in paths] * CLIENTS))
        times, statuses = [seconds for seconds, _ in answers], Counter(status for _, status in answers)
        print(f"{CLIENTS} clients: {dict(statuses)}, median {statistics.median(times):.2f} s, most {max(times):.2f} s")
        sizes, received = [], 0
        with requests.get(f"{url}/runs/{name}/export", stream=True, timeout=600) as download:
            for chunk in download.iter_content(2**22):
                received += len(chunk)
                sizes.append(server.memory_info().rss / 1e6)
        print(
            f"a download of {received / 1e6:,.0f} MB: the app had {sizes[0]:.0f} MB at first, {max(sizes):.0f} at most"
        )


if __name__ == "__main__":
    main()
