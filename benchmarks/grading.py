"""The CPU time of grading a record and finding its technologies: `python -m benchmarks.grading [RECORDS]`."""

import resource
import sys
import time

from analysis.census import fingerprinting, grading
from benchmarks import responses
from core.pieces import in_pieces


def main(count: int) -> None:
    steps = {"grade": grading.grade, "technologies": fingerprinting.load().detect, "adoption": grading.Adoption().add}
    seconds = dict.fromkeys(steps, 0.0)
    for records in in_pieces(responses.results(count), 1000):
        for name, step in steps.items():
            began = time.process_time()
            for record in records:
                step(record)
            seconds[name] += time.process_time() - began
    for name, spent in seconds.items():
        print(f"{name}: {spent / count * 1e6:.1f} microseconds a record")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50_000)
