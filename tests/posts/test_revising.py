"""Whether a page may replace a stored text."""

import pytest

from trawl.core.store.posts import posts
from trawl.workers.jobs.posts import revising
from trawl.workers.jobs.posts.articles.metadata import PageMetadata
from trawl.workers.jobs.posts.articles.pages import Article

WORDS = [f"word{number}" for number in range(300)]
TEXT, OTHER = " ".join(WORDS), " ".join(f"other{number}" for number in range(200))


def article(text, title="A loader", **dates):
    return Article(
        PageMetadata(titles={"title": title}, dates={"guess": "2024-05-05"} | dates), None, text, f"<p>{text}</p>"
    )


@pytest.mark.parametrize(
    ("now", "where", "same"),
    [
        (article(f"{TEXT} and an update", "Renamed"), "taken", True),
        (article("Withdrawn, with our apologies.", meta="2020-01-01"), "here", True),
        (article(OTHER, "Rewritten", meta="2024-01-01"), "here", True),
        (article(" ".join(WORDS[:40]), meta="2020-01-01"), "here", False),
        (article("This post is for paying subscribers only", meta="2020-01-01"), "here", False),
        (article(OTHER, "This domain is for sale"), "here", False),
        (article(" ".join(reversed(WORDS)), "The whole guide", meta="2024-01-01"), "moved", False),
        (article(OTHER, "Of the same day", meta="2020-01-01"), "taken", False),
    ],
)
def test_only_the_same_article_replaces_a_stored_text(now, where, same):
    stored = revising.with_article(posts.blank("feed", 1, "https://lab.test/a"), article(TEXT, meta="2020-01-01"))
    assert revising.is_same_article(stored, now, moved=where != "here", taken=where == "taken") == same
