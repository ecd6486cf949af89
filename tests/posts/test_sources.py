"""Scope, keys, feeds and the archive's index."""

from datetime import datetime

import pytest

from trawl.core.blogs import archive, ids
from trawl.core.blogs.scope import Scope
from trawl.core.jobs.posts import PostsOptions
from trawl.workers.jobs.posts.syndication import read_channel

HOME = "https://www.lab.test/blog"


def scope(**options):
    return Scope([HOME], PostsOptions(**options))


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("http://lab.test/blog/a", True),
        ("https://www.lab.test/blog?p=1", True),
        ("https://lab.test/blogroll/a", False),
        ("https://lab.test.other/blog/a", False),
        ("https://lab.test:8443/blog/a", False),
    ],
)
def test_urls_under_the_blog_are_kept_whatever_their_scheme_or_www(url, kept):
    assert scope().keeps(url) == kept


def test_a_feeds_entries_are_kept_on_its_domain():
    entries = ["https://lab.test/news/a", "https://research.lab.test/a", "https://notlab.test/a"]
    assert [scope().keeps_entry(url, url, f"{HOME}/feed") for url in entries] == [True, True, False]


def test_sitemaps_are_ignored_by_url_and_allowed_by_pattern():
    chosen = scope(ignore_sitemaps=("http://lab.test/a.xml",), sitemap_allow_list=("*/post-*.xml",))
    assert [chosen.opens(f"https://www.lab.test/{name}.xml") for name in "ab"] == [False, True]
    assert [chosen.takes_pages_from(f"https://lab.test/{name}-1.xml") for name in ("post", "page")] == [True, False]


@pytest.mark.parametrize(
    ("lastmod", "old"), [("2024-01-02T00:30+02:00", False), ("2024-01-01T23:59Z", True), (None, False)]
)
def test_lastmod_min_is_inclusive_and_keeps_the_undated(lastmod, old):
    assert scope(lastmod_min="2024-01-02").is_too_old(lastmod and datetime.fromisoformat(lastmod)) == old


def test_a_post_has_one_key_under_all_its_spellings():
    same = ["https://lab.test/a/", "http://www.lab.test/a", "https://lab.test/a/index.html?utm_source=x&fbclid=1"]
    others = ["https://lab.test/a?p=1", "https://lab.test/A", "https://other.test/a"]
    assert len({ids.post_key("feed", url) for url in same}) == 1
    assert len({ids.post_key("feed", url) for url in same + others}) == 4


def test_atom_with_an_older_page():
    channel = read_channel(
        b"""\n<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><title>Lab</title>
        <link rel="prev-archive" href="old.xml"/><entry><title>The &lt;b&gt; tag</title><link href="/a?utm_medium=x"/>
        <published>2020-01-02T03:04:05+05:30</published><category term="APT"/><author><name>Night Shift</name></author>
        <content type="html">&lt;p onclick="x()"&gt;Hi&lt;script&gt;x()&lt;/script&gt;</content></entry></feed>""",
        f"{HOME}/atom.xml",
    )
    [item] = channel.items
    assert (channel.type, channel.older, item.url) == ("atom", f"{HOME}/old.xml", "https://www.lab.test/a")
    assert item.said == {
        "title": "The <b> tag",
        "published": "2020-01-02T03:04:05+05:30",
        "author": "Night Shift",
        "categories": ["APT"],
        "html": "<div><p>Hi</p></div>",
    }


def test_a_feed_expands_no_entity_and_a_page_is_no_feed():
    body = b'<!DOCTYPE rss [\n<!ENTITY a "boom">\n]>'
    body += b"<rss><channel><item><title>&a;</title><link>/a</link></item></channel></rss>"
    assert "boom" not in str(read_channel(body, HOME).items)
    assert read_channel(b"<html><body><feed>", HOME) is None


@pytest.mark.parametrize(
    "body", [b"<html>Busy", b'{"error": 1}', b'[["a"], ["b"]]', b'[["timestamp", "original"], ["1"]]']
)
def test_an_answer_that_is_no_index_is_refused(body):
    with pytest.raises(ValueError, match="not a CDX index"):
        archive.captures(body)


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Hi &#55357;&#xDE00;", "Hi 😀"),
        ("Hi &#xD800;&#99999999;", "Hi \ufffd\ufffd"),
        ("<![CDATA[<p>Hi</p>&#1;]]>", "Hi"),
    ],
)
def test_one_odd_character_does_not_cost_the_feed(written, title):
    item = f"<item><link>/a</link><title>{written}</title><description>{written}</description></item>"
    assert read_channel(f"<rss><channel>{item}</channel></rss>".encode(), HOME).items[0].said["title"] == title
