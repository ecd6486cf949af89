"""The CPU time of grading a record and finding its technologies: `python -m benchmarks.grading [RECORDS]`."""

import resource
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from benchmarks import responses
from trawl.analysis.census import fingerprinting, grading
from trawl.core.chunks import chunked

Record = dict[str, Any]
_MARKUP = '<div class="teaser"><a href="/news/today">What happened today</a></div>\n' * 220  # 16 kB, as is stored


def with_page(record: Record) -> Record:
    """A page with twenty scripts and ten links, at addresses that no other site has."""
    scripts = [{"src": f"{record['url']}assets/part-{number}.min.js?v=3"} for number in range(20)]
    links = [f"{record['url']}assets/part-{number}.css" for number in range(10)]
    return record | {"page": {"meta": [["generator", "Otter 2"]], "scripts": scripts, "links": links, "html": _MARKUP}}


def measure(title: str, records: Iterable[Record], steps: dict[str, Callable[[Record], object]]) -> None:
    seconds, count = dict.fromkeys(steps, 0.0), 0
    for piece in chunked(records, 1000):
        count += len(piece)
        for name, step in steps.items():
            began = time.process_time()
            for record in piece:
                step(record)
            seconds[name] += time.process_time() - began
    for name, spent in seconds.items():
        print(f"{title}, {name}: {spent / count * 1e6:.0f} microseconds a record")


def main(count: int) -> None:
    steps: dict[str, Callable[[Record], object]] = {
        "grade": grading.grade,
        "technologies": fingerprinting.load().detect,
    }
    measure("headers", responses.results(count), steps | {"adoption": grading.verdicts})
    measure("with a page", map(with_page, responses.results(count // 20 + 1)), steps)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
