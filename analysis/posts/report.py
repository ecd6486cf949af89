"""The report of a posts run: when the blog published, and what."""

from collections import Counter
from datetime import datetime

from trawl.analysis import skipped
from trawl.analysis.base import Column
from trawl.analysis.posts.records import by_pubdate, newest_first, to_record
from trawl.analysis.report.page import Bars, Figure, Histogram, ReportPage, Section, Table, command
from trawl.core.entries import key_of
from trawl.core.outcomes import Outcome
from trawl.core.records.posts import PostRecord
from trawl.core.store.connections import Document, Store
from trawl.core.store.crawl.frontier import EntryState, Frontier
from trawl.core.store.posts import feeds
from trawl.core.store.runs import Run, State

MAX_POSTS = 5000
MAX_BARS = 120
_POSTS = [Column("date", "code"), Column("title"), Column("author"), Column("found_in"), Column("url", "url")]
_LISTINGS = [Column("url", "url"), Column("title"), Column("why")]
_MISSING = [Column("url", "url"), Column("why")]


def page(store: Store, run: Run) -> ReportPage:
    months: Counter[str] = Counter()
    tallies: dict[str, Counter[str]] = {name: Counter() for name in ("sources", "author", "categories", "date_source")}
    rows: list[Document] = []
    missing: list[Document] = []
    left_out: list[Document] = []
    count = whole = listings = 0
    light = {"text": False, "html": False, "clues": False}
    for pair in newest_first(store, run, {}, by_pubdate, light):
        record = to_record(*pair)
        if record["listing"]:
            listings += 1
            if len(left_out) < MAX_POSTS:
                left_out.append(record | {"why": record["listing_reason"] or "not recorded"})
            continue
        count, whole = count + 1, whole + record["is_full_text"]
        day = (record["pubdate"] or "")[:10]
        if day:
            months[day[:7]] += 1
        tallies["sources"].update(record["sources"])
        tallies["categories"].update(record["categories"])
        tallies["author"].update(filter(None, (record["author"] or "").split("; ")))
        tallies["date_source"].update([record["date_source"] or "undated"])
        if len(rows) < MAX_POSTS:
            rows.append(record | {"date": day, "found_in": record["sources"]})
        if not record["is_full_text"] and len(missing) < MAX_POSTS:
            missing.append({"url": record["url"], "why": _why_missing(store, run, record)})

    def bars(title: str, name: str) -> Bars:
        return Bars(title, tallies[name].most_common(8), whole=count)

    rest, none_missing = command(run, "export"), "Every post has its text." if count else "No post was found."
    sections = [
        Section("Timeline", [timeline(months)], "" if months else "No post has a date yet."),
        Section("Posts", [Table(_POSTS, rows, cut=count > len(rows), empty="No post was found.", rest=rest)]),
        Section("Who and what", [bars("Authors", "author"), bars("Categories", "categories")]),
        Section(
            "Provenance", [bars("Where posts were found", "sources"), bars("Where dates came from", "date_source")]
        ),
        Section("Without full text", [Table(_MISSING, missing, "", count - whole > len(missing), none_missing, rest)]),
        Section("Listings", [Table(_LISTINGS, left_out, "", listings > len(left_out), "No page was left out.", rest)]),
    ]
    figures = [Figure(count, "posts"), Figure(whole, "with full text"), Figure(listings, "listings left out")]
    if months:
        figures += [Figure(min(months), "first post", "text"), Figure(max(months), "latest post", "text")]
    feed = feeds.get(store, run.details.get("feed", "")) or {}
    is_whole = run.state is State.DONE and not skipped.has_any(store, run)
    standing = "all that it has found" if is_whole else "what it has so far"
    coverage = f"{run.name} is {run.state}: this covers {standing}"
    return ReportPage(feed.get("title", run.name), sections, ", ".join(run.source["seeds"]), figures, coverage)


def _why_missing(store: Store, run: Run, record: PostRecord[datetime]) -> str:
    if record["error"]:
        return record["error"]
    if record["outcome"]:
        answer = f"status {record['status']}" if record["outcome"] == Outcome.OK else record["outcome"]
        return f"its page gave no whole article ({answer})"
    if run.options.get("list_only"):
        return "--list-only fetches no post"
    if entry := Frontier(store, run).entries.find_one({"_id": key_of(record["url"]), "state": EntryState.SKIPPED}):
        return f"not fetched: {skipped.explanations(run).get(entry['reason'], entry['reason'])}"
    return "its page has not been fetched" + ("" if run.state is State.DONE else f", and the run is {run.state}")


def timeline(months: Counter[str]) -> Histogram:
    """Chart the posts over time. Silent months have their place too. A long history is shown by quarters or years."""
    numbers = {int(month[:4]) * 12 + int(month[5:]) - 1: count for month, count in months.items()}
    span = max(numbers, default=0) - min(numbers, default=0)
    step, unit = (1, "month") if span < MAX_BARS else (3, "quarter") if span < 3 * MAX_BARS else (12, "year")
    bars = []
    for start in range(min(numbers) // step * step, max(numbers) + 1, step) if numbers else ():
        year, month = divmod(start, 12)
        label = {"month": f"{year}-{month + 1:02}", "quarter": f"{year} Q{month // 3 + 1}", "year": str(year)}[unit]
        bars.append((label, sum(numbers.get(start + each, 0) for each in range(step))))
    return Histogram(f"Posts a {unit}", bars)
