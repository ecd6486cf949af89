"""The query terms for posts: those of a posts run, and those of a search through every feed."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from analysis.base import Query
from analysis.posts.phrases import Finder, Phrase
from analysis.query import common
from analysis.query.parser import Value
from analysis.query.terms import Term
from core.blogs.words import fold
from core.store.connections import Document
from core.store.posts import feeds, search_index

_AGO = re.compile(r"(\d{1,5})([hdw])", re.ASCII).fullmatch
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?", re.ASCII).fullmatch
_ABOUT_WORDS = 'A word or a "phrase" in the title or the text; exploit* also finds longer words.'


def phrase_of(value: Value) -> Phrase:
    """Raises ValueError."""
    return Phrase.of(value.text, is_prefix=value.text.endswith("*"))


def _words_in_run(value: Value, query: Query) -> Document:
    phrase, finder = phrase_of(value), Finder(query.store)
    if not phrase.words:
        raise ValueError(f"'{value.text}' has no letter or digit to look for")
    search_index.catch_up(query.store, lambda done, total: query.progress("Indexing posts", done, total))
    of_feed = set(search_index.matching(query.store, {"feed": {"$in": feeds.of_run(query.run)}}, None))
    return {"_id": {"$in": list(finder.confirmed(phrase, finder.candidates(phrase, of_feed)))}}


def _checked_words(value: Value, _query: Query) -> Document:
    """A search ranks posts by their words, so it looks for them itself."""
    phrase_of(value)
    return {}


def _all_feeds(query: Query) -> list[Document]:
    if "feeds" not in query.memo:
        query.memo["feeds"] = list(query.store.db.feeds.find({}, ["title", "url", "pretty_url", "source_category"]))
    return list(query.memo["feeds"])


def _meant(value: Value, names: Iterable[str | None]) -> list[str]:
    """The names that hold the value; after =, that are it. Case and accents do not count."""
    is_whole = value.plain.startswith("=")
    wanted = fold(value.text[is_whole:])
    return [name for name in names if name and (wanted == fold(name) if is_whole else wanted in fold(name))]


def _feeds_meant(value: Value, query: Query) -> list[str]:
    return [
        feed["_id"]
        for feed in _all_feeds(query)
        if value.text.lower() == feed["_id"] or _meant(value, (feed["title"], feed["url"], feed.get("pretty_url")))
    ]


def _unknown_feeds(values: Sequence[Value], query: Query) -> str | None:
    unknown = [value.text for value in values if not _feeds_meant(value, query)]
    return f"No feed has '{unknown[0]}' as its id, or in its title or URL" if unknown else None


def _author(value: Value, query: Query) -> Document:
    return {"author": {"$in": _meant(value, search_index.values_of(query.store, "author"))}}


def _category(value: Value, query: Query) -> Document:
    wanted = fold(value.text.removeprefix("="))
    own = [name for name in search_index.values_of(query.store, "categories") if fold(name) == wanted]
    filed = [feed["_id"] for feed in _all_feeds(query) if wanted in map(fold, feeds.categories(feed))]
    return {"$or": [{"categories": {"$in": own}}, {"feed": {"$in": filed}}]}


def _moment(value: Value, query: Query) -> datetime:
    if ago := _AGO(value.text):
        return query.store.now() - timedelta(hours=int(ago[1]) * _HOURS[ago[2]])
    text = f"{value.text}-01-01"[:10] if _YEAR_OR_MONTH(value.text) else value.text.upper().replace("/", "-")
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    raise ValueError(f"'{value.text}' is not a date. Write it as 2024-01-31, 2024-01 or 2024, or as 30d for days ago")


_OF_POSTS = [
    Term(
        "feed",
        "feed:example.com",
        "Text in the feed's title or URL, or its id.",
        lambda value, query: {"feed": {"$in": _feeds_meant(value, query)}},
        caveat=_unknown_feeds,
    ),
    Term("author", "author:ada", 'Text in the author\'s name. author:="Ada Byron" is the whole name.', _author),
    Term("category", "category:malware", "A whole category, of the post or of its feed.", _category),
    Term(
        "after",
        "after:2024-01-01",
        "Published on that day or later, in UTC. Also 2024-01, 2024, a moment, or 12h, 30d or 2w ago.",
        lambda value, query: {"pubdate": {"$gte": _moment(value, query)}},
    ),
    Term(
        "before",
        "before:2024-01-01",
        "Published before that day. A post without a date is neither before nor after any.",
        lambda value, query: {"pubdate": {"$lt": _moment(value, query)}},
    ),
]
TERMS = [Term("", '"cobalt strike"', _ABOUT_WORDS, _words_in_run), *_OF_POSTS, *common.TERMS]
SEARCH_TERMS = [
    Term("", '"cobalt strike"', _ABOUT_WORDS, _checked_words),
    *_OF_POSTS,
    common.text_term("url", "link", common.URL.example, common.URL.help),
    common.TITLE,
    common.STATUS,
    common.OUTCOME,
    common.ERROR,
]
