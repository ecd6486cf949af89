"""The CPU that a census spends on a domain, beside other checkouts and other clients, all at once on one core.

.venv/bin/python -m benchmarks.side_by_side /path/to/other/checkout
.venv/bin/python -m benchmarks.side_by_side --peer '.venv/bin/python benchmarks/peers/census_libcurl.py'

Runs in turn differ by a seventh on the same code. Run at once, all meet the same noise, and each is charged the CPU
of its own processes: for Trawl the command, the workers, MongoDB and Redis. Each checkout needs its .venv.
"""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
import psutil

from benchmarks import tls_web

PATH = click.Path(exists=True, resolve_path=True, path_type=Path)


def charged(*argv: object, environment: Mapping[str, str] | None = None) -> tuple[str, float]:
    """Run a command, and return its output and its CPU seconds."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, argv)), env=environment, stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise click.ClickException(errors.read())
        return output.read(), usage.ru_utime + usage.ru_stime


class Peer:
    """A client that takes a list and a CA file, and prints how many hosts it verified and heard from."""

    def __init__(self, command: str) -> None:
        self.label = command
        self._output = ""

    def census(self, name: str, listing: Path, ca_file: Path) -> Counter[str]:
        self._output, seconds = charged(*shlex.split(self.label), listing, ca_file)
        return Counter(command=seconds)

    def verified(self, name: str) -> int:
        return int(self._output)


class Build:
    """A checkout, with a fleet of its own."""

    def __init__(self, checkout: Path, home: str) -> None:
        self.label = str(checkout)
        self._python, self._home = checkout / ".venv/bin/python", home

    def trawl(self, *words: object) -> tuple[str, float]:
        others = {name: value for name, value in os.environ.items() if not name.startswith("TRAWL_")}
        return charged(self._python, "-P", "-m", "trawl", *words, environment=others | {"TRAWL_HOME": self._home})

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
                if process.environ().get("TRAWL_HOME") == self._home:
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
        build = Build(checkout, home)
        try:
            build.trawl("up")
            yield build
        finally:
            build.trawl("down")


def race(clients: list[Build | Peer], name: str, listing: Path, ca_file: Path) -> list[float]:
    """Run all at once, print what a domain cost each, and return their CPU seconds."""
    hosts = len(listing.read_text().split())
    with ThreadPoolExecutor(len(clients)) as threads:
        costs = list(threads.map(lambda client: client.census(name, listing, ca_file), clients))
    for client, cost in zip(clients, costs, strict=True):
        if (verified := client.verified(name)) != hosts:
            raise click.ClickException(f"{client.label} verified {verified:,} of {hosts:,} hosts")
        parts = ", ".join(f"{part} {seconds * 1000 / hosts:.3f}" for part, seconds in sorted(cost.items()))
        print(f"{cost.total() * 1000 / hosts:.3f} ms of CPU a domain ({parts}): {client.label}", flush=True)
    return [cost.total() for cost in costs]


@click.command(help=__doc__)
@click.argument("checkouts", nargs=-1, type=PATH)
@click.option("--peer", "peers", multiple=True, metavar="COMMAND", help="A client like those in benchmarks/peers.")
@click.option("--hosts", default=20_000, help="The size of the list.")
@click.option("--rounds", default=5, help="How often to run them all.")
@click.option("--web", type=(PATH, PATH), metavar="LIST CA_FILE", help="Use a simulated web that is already running.")
def main(checkouts: list[Path], peers: list[str], hosts: int, rounds: int, web: tuple[Path, Path] | None) -> None:
    if not (checkouts or peers):
        raise click.UsageError("Name another checkout, or a --peer.")
    if not web:
        tls_web.isolate()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trawl-benchmark-")))
        if web:
            names, ca_file = web[0].read_text().split()[:hosts], web[1]
        else:
            names, ca_file = tls_web.fast_hosts(hosts), stack.enter_context(tls_web.serving(folder))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
        (folder / "few.txt").write_text("\n".join(names[:200]))
        (folder / "list.txt").write_text("\n".join(names))
        builds = [stack.enter_context(running(each)) for each in (Path(__file__).resolve().parents[1], *checkouts)]
        for build in builds:  # a fleet's start is no part of a domain's cost
            build.census("warm-up", folder / "few.txt", ca_file)
        clients = [*builds, *map(Peer, peers)]
        races = [race(clients, f"round-{number}", folder / "list.txt", ca_file) for number in range(rounds)]
    for place, client in enumerate(clients[1:], 1):
        ratios = [seconds[0] / seconds[place] for seconds in races]
        print(f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) of the CPU of {client.label}")


if __name__ == "__main__":
    main()
