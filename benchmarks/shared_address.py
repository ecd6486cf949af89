"""A census of many names on one server that takes only so many requests at once, by one worker and by several.

.venv/bin/python -m benchmarks.shared_address
"""

import sys
import threading
import time
from collections import Counter

import click

from benchmarks import fleet
from benchmarks.fleet import TRAWL, timed
from trawl.core.store import runs
from trawl.demo.loopback import Request, Response, Web

MAX_SLOWDOWN = 2.0


class Server:
    """Answers 503 to a request that finds it full."""

    def __init__(self, capacity: int, seconds: float) -> None:
        self._capacity, self._seconds, self._lock = capacity, seconds, threading.Lock()
        self.present = self.peak = self.refused = 0

    def __call__(self, _: Request) -> Response:
        with self._lock:
            if self.present == self._capacity:
                self.refused += 1
                return Response(503)
            self.present += 1
            self.peak = max(self.peak, self.present)
        time.sleep(self._seconds)
        with self._lock:
            self.present -= 1
        return Response(200)


def census(workers: int, names: list[str], server: Server) -> tuple[float, bool]:
    """Its seconds, and whether every name got a 200."""
    with fleet.scratch_home() as folder, Web(folder) as web:
        certificate = web.context(web.authority.issue_cert("*.shared.test"))
        for name in names:
            web.add(name, server)
            web.certificates[name] = certificate
        (folder / "names.txt").write_text("\n".join(names))
        timed(*TRAWL, "up", "--workers", workers, "--site-workers", 0, "--no-web")
        batches = ["--batch-size", -(-len(names) // 12)]  # so that every worker has some
        seconds, _ = timed(*TRAWL, "census", folder / "names.txt", "--name", "shared", *batches, *web.census_flags)
        store = fleet.store()
        statuses = Counter(each.get("status") for each in runs.named(store, "shared").collection(store).find())
    print(f"{workers} at work: {seconds:.1f} s, statuses {dict(statuses)}; ", end="")
    print(f"the server had {server.peak} requests at once, and refused {server.refused}")
    return seconds, statuses == {200: len(names)}


@click.command(help=__doc__)
@click.option("--names", "count", default=1500)
@click.option("--workers", default=4)
@click.option("--capacity", default=20, help="The requests that the server takes at once.")
@click.option("--seconds", default=0.1, help="How long it takes over each.")
def main(count: int, workers: int, capacity: int, seconds: float) -> None:
    names = [f"site{number}.shared.test" for number in range(count)]
    alone, right_alone = census(1, names, Server(capacity, seconds))
    together, right_together = census(workers, names, Server(capacity, seconds))
    print(f"{workers} workers took {together / alone:.2f} times as long as one")
    if not (right_alone and right_together) or together > MAX_SLOWDOWN * alone:
        sys.exit(f"Failed: every name must get a 200, in at most {MAX_SLOWDOWN:g} times as long")


if __name__ == "__main__":
    main()
