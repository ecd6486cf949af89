"""Times `changes` and `trend` between two nights, beside one summary.

    trawl up --workers 0 --site-workers 0 --no-web
    python -m benchmarks.changes [--responses N]

The first night is the run `benchmark-N` of benchmarks.analyses. In the second, every id, date and counter is new, and
one site in a hundred has really changed.
"""

import argparse
import random
from collections.abc import Iterator
from typing import Any

from benchmarks.analyses import load
from benchmarks.queries import measure
from benchmarks.responses import results, rolled
from trawl.analysis.base import Query
from trawl.cli.session import connected
from trawl.core.store import runs
from trawl.operations.changes import between

EVERY = 100


def second_night(count: int) -> Iterator[dict[str, Any]]:
    draw = random.Random(2)
    for result in results(count):
        again = rolled(result, draw) if "headers" in result else result
        if result["_id"] % EVERY == 0:
            again = again | {"outcome": "refused" if result["outcome"] == "ok" else "tls_error"}
        yield again


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--responses", type=int, default=1_000_000)
    count = parser.parse_args().responses
    first, second, series = f"benchmark-{count}", f"second-{count}", f"nights-{count}"
    with connected() as session:
        store = session.store
        load(store, first, count)
        load(store, second, count, second_night(count))
        earlier, later = (runs.named(store, name) for name in (first, second))
        for run in (earlier, later):
            runs.update(store, run.id, series=series)
        later.collection(store, f"changes-{earlier.id}").drop()
        measure("analyze", second, "names", "--refresh")
        measure("changes", series)
        measure("changes", series)
        found = between(Query(store, later), earlier)
        print(f"{sum(found.subjects.values()):,} sites are told, of {count // EVERY:,} that were changed")
        for flags in ((), (), ("--panel",)):
            measure("analyze", series, "trend", *flags)


if __name__ == "__main__":
    main()
