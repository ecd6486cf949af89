"""How long many small blogs take, and what their runs cost afterwards.

python -m benchmarks.many_blogs list|api [--blogs N] [--refresh] [--active N]

`list` reads them by `trawl posts --list`, and `api` by a POST for each. --refresh then runs `trawl posts --all`.
--active keeps N further runs going, and times the overview, /metrics and `trawl status` against ten runs.
The fleet is that of `trawl up --allow-private`, and its MongoDB may open 1,024 descriptors.
"""

import argparse
import os
import resource
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from benchmarks import blog_hosts, fleet
from benchmarks.fleet import TRAWL, median_seconds, timed
from trawl.core.store import runs
from trawl.deploy.web_address import read_notice

DESCRIPTORS = 1024


class Bench:
    def __init__(self, home: Path) -> None:
        os.environ["TRAWL_WAYBACK_URL"] = "off"
        timed(*TRAWL, "up", "--allow-private", "--port=0")
        self.home, self.store, self.http = home, fleet.store(), requests.Session()
        programs = fleet.programs()
        self.app = read_notice(self.store.settings, programs["web"].pid).url
        self.mongod, self.most_descriptors = programs["mongodb"], 0
        self.mongod.rlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
        threading.Thread(target=self._count_descriptors, daemon=True).start()

    def by_list(self, urls: list[str], *flags: str) -> None:
        (self.home / "blogs.txt").write_text("\n".join(urls))
        timed(*TRAWL, "posts", "--list", self.home / "blogs.txt", "--allow-private", *flags)

    def by_api(self, urls: list[str]) -> None:
        for url in urls:
            self.http.post(f"{self.app}/api/v1/feeds/", json={"url": url}).raise_for_status()
        while self.http.get(f"{self.app}/api/v1/jobs/?state=pending,running&page_size=1").json()["total_results_count"]:
            time.sleep(0.5)

    def measure(self, label: str, action: Callable[[], object]) -> None:
        before, began = self._cpu(), time.monotonic()
        action()
        took, spent = time.monotonic() - began, self._cpu() - before
        shares = ", ".join(f"{name} {seconds:.1f}" for name, seconds in spent.most_common(5))
        print(f"{label}: {took:.1f} s. CPU seconds: {shares}. Descriptors: {self.most_descriptors}", flush=True)

    def look(self) -> None:
        pages = [
            median_seconds(lambda p=p: self.http.get(self.app + p).raise_for_status(), 51) for p in ("/", "/metrics")
        ]
        status = median_seconds(lambda: timed(*TRAWL, "status"), 5)
        states = dict(Counter(run.state.value for run in runs.select(self.store)))
        times = "/ {:.1f} ms, /metrics {:.1f} ms, status {:.0f} ms".format(*(1000 * each for each in (*pages, status)))
        print(f"{states}: {times}. Descriptors: {self.most_descriptors}", flush=True)

    def documents(self) -> Counter[str]:
        return Counter(
            {name: self.store.db[name].count_documents({}) for name in self.store.db.list_collection_names()}
        )

    def _cpu(self) -> Counter[str]:
        """By program, with its children. supervisord's holds the workers that it has replaced."""
        spent: Counter[str] = Counter(commands=sum(os.times()[2:4]))
        for name, program in (fleet.programs() | {"posts-replaced": self.mongod.parent()}).items():
            for process in (program, *([] if name == "posts-replaced" else program.children())):
                with suppress(psutil.NoSuchProcess):
                    spent[name.partition("-")[0]] += sum(process.cpu_times()[:4])
        return spent

    def _count_descriptors(self) -> None:
        with suppress(psutil.NoSuchProcess):
            while True:
                self.most_descriptors = max(self.most_descriptors, self.mongod.num_fds())
                time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("way", choices=["list", "api"])
    parser.add_argument("--blogs", type=int, default=300)
    parser.add_argument("--refresh", action="store_true")
    parser.add_argument("--active", type=int, default=0)
    asked = parser.parse_args()
    with fleet.scratch_home() as home, blog_hosts.serving(asked.blogs + asked.active + 10, home) as blogs:
        bench = Bench(home)
        read = bench.by_list if asked.way == "list" else bench.by_api
        if first := 10 * bool(asked.active):
            read(blogs.urls[:first])
            bench.look()
        bench.measure(f"{asked.blogs} blogs", lambda: read(blogs.urls[first:][: asked.blogs]))
        assert bench.store.db.posts.count_documents({"is_full_text": True}) == 2 * (first + asked.blogs)
        print(f"Requests for a blog: at most {max(blogs.requests().values())}")
        if asked.refresh:
            before = bench.documents()
            bench.measure("Refresh", lambda: timed(*TRAWL, "posts", "--all"))
            print(f"Requests for a blog: at most {max(blogs.requests().values())}")
            print(f"New documents: {dict(bench.documents() - before)}")
        if asked.active:
            bench.by_list(blogs.urls[-asked.active :], "--delay", "600000", "--detach")
            time.sleep(10)
            bench.look()


if __name__ == "__main__":
    main()
