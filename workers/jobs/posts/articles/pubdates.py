"""Chooses when a post was first published: the day that its sources, weighed, agree on."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from trawl.core.parse.dates import parse_moment
from trawl.workers.jobs.posts.articles.metadata import PageMetadata

# "text" is htmldate's reading of the whole page, and "guess" its last resort.
WEIGHTS = {
    "json-ld": 3.0, "feed": 2.9, "meta": 2.8, "sitemap": 2.7, "markup": 2.5, "url": 2.0, "dateline": 1.9, "time": 1.2,
    "text": 1.0,
}  # fmt: skip
DECLARED = ("json-ld", "meta", "markup")
_DAY_IN_URL = re.compile(r"(?<!\d)((?:19|20)\d\d)[/_-](\d\d)[/_-](\d\d)(?!\d)")
_MONTH_IN_URL = re.compile(r"/((?:19|20)\d\d)/(0[1-9]|1[0-2])/")
_WEB_BEGAN = datetime(1991, 1, 1, tzinfo=UTC)


def choose_date(
    metadata: PageMetadata, url: str, given: dict[str, datetime], boilerplate: Collection[str], now: datetime
) -> tuple[datetime, str] | None:
    """The moment, in its source's own offset, and that source. `given` has what the feed and the sitemap say."""
    candidates = {source: parse_moment(text) for source, text in metadata.dates.items()} | given
    if day := _DAY_IN_URL.search(url):
        candidates["url"] = parse_moment("-".join(day.groups()))
    dated = {source: at for source, at in candidates.items() if at and _WEB_BEGAN < at < now + timedelta(days=2)}
    site_wide = {source for source, text in metadata.dates.items() if f"{source} {text[:10]}" in boilerplate}
    month = parse_moment("-".join(match.groups())) if (match := _MONTH_IN_URL.search(url)) else None

    def fits_url(moment: datetime) -> bool:
        return bool(month and timedelta(days=-1) <= moment - month <= timedelta(days=32))

    # A site's every page may show today's date. Only what it declares can be believed in spite of that.
    voters = {source: WEIGHTS[source] for source in WEIGHTS if source in dated and source not in site_wide}
    voters = voters or {source: 1.0 for source in DECLARED if source in dated}
    if voters:
        earliest = min(dated[source] for source in voters)

        def score(source: str) -> tuple[float, bool, float]:
            moment = dated[source]
            votes = sum(weight for other, weight in voters.items() if _same_day(moment, dated[other]))
            # Sites move a date forward when they revise a post, and never back.
            votes += 0.5 * _same_day(moment, earliest) + 2 * fits_url(moment)
            return round(votes, 3), _has_time(moment), voters[source] + 0.5 * _has_own_offset(source, moment)

        source = max(voters, key=score)
        local = (at for other, at in dated.items() if at == dated[source] and _has_own_offset(other, at))
        return dated[source] if dated[source].utcoffset() else next(local, dated[source]), source  # a feed gives UTC
    guesses = [source for source in ("guess", "updated", "lastmod") if source in dated and source not in site_wide]
    for source in guesses:
        if not month or fits_url(dated[source]):
            return dated[source], source
    return (month, "url") if month else None


def _has_time(moment: datetime) -> bool:
    return bool(moment.hour or moment.minute or moment.second)


def _has_own_offset(source: str, moment: datetime) -> bool:
    return source not in ("feed", "sitemap") and bool(moment.utcoffset())


def _same_day(first: datetime, second: datetime) -> bool:
    """Whether two dates agree. Near midnight, one moment falls on two days."""
    return first.date() == second.date() or (
        _has_time(first) and _has_time(second) and abs(first - second) < timedelta(hours=12)
    )
