"""What a site puts on most of its pages, and which therefore says nothing about any one of them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from trawl.workers.jobs.posts.articles.metadata import PageMetadata
from trawl.workers.jobs.posts.articles.titles import segments
from trawl.workers.jobs.posts.articles.words import key

MIN_FOR_BULK = 4


@dataclass(frozen=True)
class Boilerplate:
    brands: list[str] = field(default_factory=list)  # as keys
    dates: list[str] = field(default_factory=list)  # as "source day"


def learn(pages: Iterable[PageMetadata]) -> Boilerplate:
    texts: Counter[str] = Counter()
    dates: Counter[str] = Counter()
    count = 0
    for metadata in pages:
        count += 1
        texts.update({key(text) for title in metadata.titles.values() for text in segments(title)})
        dates.update(f"{source} {text[:10]}" for source, text in metadata.dates.items())
    return Boilerplate(
        sorted(text for text, seen in texts.items() if text and seen >= max(2, count * 0.6)),
        sorted(text for text, seen in dates.items() if seen >= max(MIN_FOR_BULK, count * 0.6)),
    )


def bulk_days(lastmods: Iterable[datetime]) -> list[str]:
    """The days on which a rebuild or a migration touched much of the site at once."""
    days = Counter(moment.astimezone(UTC).date().isoformat() for moment in lastmods)
    total = days.total()
    if len(days) == 1 and total > 2:
        return list(days)
    return sorted(day for day, seen in days.items() if seen >= max(MIN_FOR_BULK, total * 0.3))
