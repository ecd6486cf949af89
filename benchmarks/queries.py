"""Times the summary with its indexes, and then `show` and `find` beside `trawl status`.

    trawl up --workers 0 --site-workers 0 --no-web
    python -m benchmarks.queries [--responses N] [load] [prepare] [indexed] [scans] [slices]

It shares the run `benchmark-N` with benchmarks.analyses.
"""

import argparse
import statistics

from benchmarks.analyses import load, run_command
from trawl.cli.session import connected
from trawl.core.store import runs
from trawl.core.store.connections import Store

STEPS = ["load", "prepare", "indexed", "scans", "slices"]
INDEXED = ["header:x-otter-plum", "header:server", "tech:nginx", "grade:F"]
MIXED = "grade:D,F tech:nginx -header:strict-transport-security status:2xx"
SCANS = ["header:server=apache", "header:etag~^W/.+0.$", "domain:otter-plum7.test", "otter"]


def measure(*words: str, times: int = 1) -> None:
    seconds, megabytes = zip(*(run_command(*words) for _ in range(times)), strict=True)
    label = " ".join(words[:1] + words[2:])
    print(f"{label:80} {statistics.median(seconds):7.2f} s {max(megabytes):5.0f} MB", flush=True)


def sizes(store: Store, run: runs.Run) -> None:
    store.db.client.admin.command("fsync")
    for part in ("results", "summary", "index-stored", "index-details"):
        stats = next(run.collection(store, part).aggregate([{"$collStats": {"storageStats": {}}}]))["storageStats"]
        indexes = ", ".join(f"{name} {size / 1e6:.1f} MB" for name, size in stats["indexSizes"].items())
        print(f"{part}: {stats['storageSize'] / 1e6:.1f} MB on disk; indexes: {indexes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--responses", type=int, default=1_000_000)
    parser.add_argument("steps", nargs="*", choices=[*STEPS, []])
    given = parser.parse_args()
    steps, name = given.steps or STEPS, f"benchmark-{given.responses}"
    with connected() as session:
        store = session.store
        load(store, name, given.responses)
        run = runs.named(store, name)
        if "prepare" in steps:
            run.collection(store).drop_indexes()
            measure("analyze", name, "names", "--refresh")
            measure("analyze", name, "grades", "--refresh")
            measure("analyze", name, "security")
            sizes(store, run)
        if "indexed" in steps:
            last = run.collection(store).find_one({"_id": given.responses - 1}) or {}
            measure("status", name, times=3)
            measure("show", name, last["domain"], times=3)
            for query in (*INDEXED, MIXED):
                measure("find", name, query, times=3)  # the first page, with the count
            measure("find", name, "header:server", "--skip", str(given.responses - 30), times=3)
        if "scans" in steps:
            for query in SCANS:
                measure("find", name, query)
        if "slices" in steps:
            measure("analyze", name, "servers", "--where", "rank:<=10000")
            measure("export", name, "--where", "grade:F tech:PHP")


if __name__ == "__main__":
    main()
