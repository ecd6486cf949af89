"""Shows a run's progress: a bar on a terminal, and a line now and then anywhere else."""

import sys
from collections import deque
from collections.abc import Mapping
from time import monotonic

from trawl.core.store.status import Status
from trawl.core.text import duration
from trawl.operations.messages import LINE_EVERY, say


def outcomes_line(outcomes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in outcomes.items())


def counts_line(status: Status, rate: float | None) -> str:
    more = "+" if status.state == "planning" else ""
    parts = [f"{status.done:,} of {status.total:,}{more}"]
    if rate:
        parts.append(f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s")
    if status.seconds_left is not None and status.done < status.total:
        parts.append(f"{duration(max(1, status.seconds_left))} left")
    return ", ".join(parts)


class Lines:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque(maxlen=20)
        self._said = monotonic()

    def show(self, status: Status) -> None:
        rate = self._rate(status)
        if monotonic() - self._said >= LINE_EVERY and status.state != "paused":
            self._said = monotonic()
            say(" | ".join(filter(None, (counts_line(status, rate), outcomes_line(status.outcomes)))))

    def close(self) -> None:
        pass

    def _rate(self, status: Status) -> float | None:
        self._samples.append((monotonic(), status.done))
        (began, before), (now, done) = self._samples[0], self._samples[-1]
        return (done - before) / (now - began) if done > before else None


class Bar(Lines):
    def __init__(self, name: str) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self._live = Live(f"{name}: starting", console=Console(stderr=True), auto_refresh=False, transient=True)
        self._live.start(refresh=True)

    def show(self, status: Status) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        line = Table.grid(padding=(0, 2))
        line.add_row(
            ProgressBar(total=max(1, status.total), completed=status.done, width=30),
            Text(counts_line(status, self._rate(status))),
        )
        self._live.update(Group(line, Text(outcomes_line(status.outcomes), style="dim")), refresh=True)

    def close(self) -> None:
        self._live.stop()


def display(name: str) -> Lines:
    return Bar(name) if sys.stderr.isatty() else Lines()
