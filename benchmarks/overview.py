"""How long the overview, /metrics and `trawl status` take with a tiny run, and with ten million domains.

    .venv/bin/python -m benchmarks.overview

The ledger is made up: half of each run is done, and it has half an hour of samples. The servers, the retry worker and
the web app are real, in a TRAWL_HOME of their own. Nothing is fetched.
"""

import statistics
import time
from http.client import HTTPConnection

from benchmarks import fleet
from benchmarks.fleet import TRAWL, median_seconds, timed
from trawl.core.jobs.census import CensusOptions
from trawl.core.store import runs
from trawl.core.store.connections import Store
from trawl.core.store.queue import ledger
from trawl.core.store.status import history
from trawl.deploy.web_address import read_notice

CASES = [(1_000, 500, 0), (10_000_000, 5_000, 0), (10_000_000, 100, 0), (10_000_000, 5_000, 1_000)]
REQUESTS = 200


def make_run(store: Store, domains: int, batch_size: int, dead_letters: int) -> runs.Run:
    run = runs.create(store, "bench", "census", "census", CensusOptions(), {})
    runs.pause(store, run.id)
    count = domains // batch_size
    ledger.add(store, [ledger.new_batch(run, str(number), number) for number in range(count)])
    ledger.fail_matching(store, {"run": run.id, "order": {"$lt": dead_letters}}, "crashed")
    counts = {"ok": batch_size - 30, "timeout": 10, "refused": 10, "dns_not_found": 10}
    ended = {"state": "done", "started": True, "open": False, "counts": counts}
    store.db.batches.update_many({"run": run.id, "order": {"$lt": count // 2}}, {"$set": ended})
    store.db.batches.update_many({"run": run.id, "letter": {"$exists": True}}, {"$set": {"state": "parked"}})
    now = store.now().timestamp()
    samples = [[now - history.INTERVAL * age, domains // 2, domains // 3] for age in range(history.KEPT, 0, -1)]
    store.db.history.insert_one({"_id": run.id, "at": 0, "samples": samples})
    runs.finish_planning(store, run.id, domains)
    runs.activate(store, run.id, [runs.State.PAUSED])
    while not history.recent_tally(store, run.id, store.now()):
        time.sleep(0.1)
    return run


def median_ms(address: str, path: str) -> float:
    connection, times = HTTPConnection(address), []
    for _ in range(REQUESTS):
        began = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200
        assert b"bench" in response.read()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def main() -> None:
    with fleet.scratch_home():
        timed(*TRAWL, "up", "--workers=0", "--site-workers=0", "--port=0")
        store = fleet.store()
        notice = read_notice(store.settings, fleet.programs()["web"].pid)
        address = notice.url.removeprefix("http://")
        print("| domains | batches | dead letters | `/`, ms | `/metrics`, ms | `trawl status`, ms |")
        for domains, batch_size, dead_letters in CASES:
            run = make_run(store, domains, batch_size, dead_letters)
            page, metrics = median_ms(address, "/"), median_ms(address, "/metrics")
            status = 1000 * median_seconds(lambda: timed(*TRAWL, "status", "bench"))
            sizes = f"{domains:,} | {domains // batch_size:,} | {dead_letters:,}"
            print(f"| {sizes} | {page:.1f} | {metrics:.1f} | {status:.0f} |")
            runs.delete(store, run.id)


if __name__ == "__main__":
    main()
