"""The CPU that a census spends on a domain, in this checkout and in another, both at once on one core.

.venv/bin/python -m benchmarks.side_by_side /path/to/other/checkout

Runs in turn differ by a seventh on the same code. Run at once, both builds meet the same noise, and each is charged
the CPU of its own processes: the command, the workers, MongoDB and Redis. Each checkout needs its .venv.
"""

import json
import os
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
import psutil

from benchmarks import tls_web

FILE = click.Path(exists=True, resolve_path=True, path_type=Path)


class Build:
    """A checkout, with a fleet of its own."""

    def __init__(self, checkout: Path, home: Path) -> None:
        self._command = [checkout / ".venv/bin/python", "-P", "-m", "trawl"]
        self._home = home
        others = {name: value for name, value in os.environ.items() if not name.startswith("TRAWL_")}
        self._environment = others | {"TRAWL_HOME": str(home)}

    def trawl(self, *words: object) -> tuple[str, float]:
        """Run a command, and return its output and its CPU seconds."""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            argv = list(map(str, [*self._command, *words]))
            process = subprocess.Popen(argv, env=self._environment, stdout=output, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            output.seek(0)
            errors.seek(0)
            if status:
                raise click.ClickException(errors.read())
            return output.read(), usage.ru_utime + usage.ru_stime

    def census(self, name: str, listing: Path, ca_file: Path) -> Counter[str]:
        """Run a census, and return the CPU seconds of each part."""
        before = self._fleet_seconds()
        _, seconds = self.trawl("census", listing, "--name", name, "--allow-private", "--ca-file", ca_file)
        return Counter(command=seconds) + (self._fleet_seconds() - before)

    def verified(self, name: str) -> int:
        records = map(json.loads, self.trawl("export", name)[0].splitlines())
        return sum(bool(record["tls"] and record["tls"]["verified"]) for record in records)

    def _fleet_seconds(self) -> Counter[str]:
        """The CPU of every process that has this home, and of those that they have reaped."""
        fleet: set[psutil.Process] = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TRAWL_HOME") == str(self._home):
                    fleet.update([process], process.children())  # Redis writes its title over its environment
        seconds: Counter[str] = Counter()
        for process in fleet:
            with suppress(psutil.NoSuchProcess):
                part = {"mongod": "MongoDB", "redis-server": "Redis"}.get(process.name(), "workers")
                seconds[part] += sum(process.cpu_times()[:4])
        return seconds


@contextmanager
def running(checkout: Path) -> Iterator[Build]:
    with tempfile.TemporaryDirectory(prefix="trawl-benchmark-") as home:
        build = Build(checkout, Path(home))
        try:
            build.trawl("up")
            yield build
        finally:
            build.trawl("down")


def compare(builds: dict[str, Build], name: str, listing: Path, ca_file: Path) -> float:
    """Run one pair, print what a domain cost each build, and return the ratio of the first to the second."""
    hosts = len(listing.read_text().split())
    with ThreadPoolExecutor() as threads:
        costs = list(threads.map(lambda build: build.census(name, listing, ca_file), builds.values()))
    for (label, build), cost in zip(builds.items(), costs, strict=True):
        if (verified := build.verified(name)) != hosts:
            raise click.ClickException(f"{label} verified {verified:,} of {hosts:,} hosts")
        parts = ", ".join(f"{part} {seconds * 1000 / hosts:.3f}" for part, seconds in sorted(cost.items()))
        print(f"{label}: {cost.total() * 1000 / hosts:.3f} ms of CPU a domain ({parts})", flush=True)
    return costs[0].total() / costs[1].total()


@click.command(help=__doc__)
@click.argument("other", type=FILE)
@click.option("--hosts", default=20_000, help="The size of the list.")
@click.option("--pairs", default=5, help="How often to run both.")
@click.option("--web", type=(FILE, FILE), metavar="LIST CA_FILE", help="Use a simulated web that is already running.")
def main(other: Path, hosts: int, pairs: int, web: tuple[Path, Path] | None) -> None:
    if not web:
        tls_web.isolate()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trawl-benchmark-")))
        if web:
            names, ca_file = web[0].read_text().split()[:hosts], web[1]
        else:
            names, ca_file = tls_web.fast_hosts(hosts), stack.enter_context(tls_web.serving(folder))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
        (folder / "list.txt").write_text("\n".join(names))
        checkouts = {"this checkout": Path(__file__).resolve().parent.parent, "the other": other}
        builds = {label: stack.enter_context(running(checkout)) for label, checkout in checkouts.items()}
        ratios = [compare(builds, f"pair-{number}", folder / "list.txt", ca_file) for number in range(pairs)]
    print(f"ratio: {statistics.median(ratios):.2f}, the median of {pairs} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
