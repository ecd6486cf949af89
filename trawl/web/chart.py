"""A run's rate over time, and a series' trend, as shapes for an SVG."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from trawl.core.store.connections import Document
from trawl.core.store.status.history import INTERVAL, Sample

WIDTH, HEIGHT = 600, 100
MAX_STEPS = 60


@dataclass(frozen=True)
class Chart:
    seconds: float  # from the left edge to the right
    top: float  # results a second
    done: str  # the points of a polygon
    ok: str


def of_samples(samples: list[Sample], now: float) -> Chart | None:
    if len(samples) < 2:
        return None
    # Steps are cut by the clock, so that they keep their shape from one look to the next.
    length = INTERVAL * max(1, math.ceil((now - samples[0].at) / INTERVAL / MAX_STEPS))
    kept = [samples[0], *{sample.at // length: sample for sample in samples[1:]}.values()]
    if len(kept) > 2 and kept[-1].at - kept[-2].at < length / 2:  # too short to say much by itself
        del kept[-2]
    if now - kept[-1].at > 4 * INTERVAL:  # nothing is being sampled, so show the standstill
        kept.append(kept[-1]._replace(at=now))
    began, seconds = kept[0].at, kept[-1].at - kept[0].at
    steps = list(pairwise(kept))
    done = [max(0, b.done - a.done) / (b.at - a.at) for a, b in steps]
    ok = [min(rate, max(0, b.ok - a.ok) / (b.at - a.at)) for rate, (a, b) in zip(done, steps, strict=True)]
    top = round_up(max(done))

    def polygon(rates: list[float]) -> str:
        points = (
            f"{(edge.at - began) / seconds * WIDTH:.0f},{HEIGHT - rate / top * HEIGHT:.0f}"
            for rate, step in zip(rates, steps, strict=True)
            for edge in step
        )
        return f"0,{HEIGHT} {' '.join(points)} {WIDTH},{HEIGHT}"

    return Chart(seconds, top, polygon(done), polygon(ok))


class Line(NamedTuple):
    points: list[tuple[float, float, Document]]  # in percent from the left and from the top, each with its row
    query: str | None


class Lines(NamedTuple):
    title: str
    top: float  # a share
    lines: list[Line]


def of_trend(title: str, lines: list[list[Document]], queries: list[str | None]) -> Lines:
    """Lay out a trend's lines. Runs are evenly spaced, and one in which a topic has no base has no point."""
    top = round_up(max(row["share"] or 0 for line in lines for row in line))
    steps = len(lines[0]) - 1

    def points(line: list[Document]) -> list[tuple[float, float, Document]]:
        known = ((place, row) for place, row in enumerate(line) if row["share"] is not None)
        return [
            (round(100 * at / steps if steps else 50, 2), round(100 - 100 * row["share"] / top, 2), row)
            for at, row in known
        ]

    return Lines(title, top, [Line(points(line), query) for line, query in zip(lines, queries, strict=True)])


def round_up(rate: float) -> float:
    """The next figure that reads well on an axis."""
    if rate <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(rate))
    return next(step * unit for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if step * unit >= rate)
