"""Pages and feeds in the shapes that blog engines and their themes give."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.posts.blog import PROSE
from trawl.workers.jobs.posts import anchors, revising
from trawl.workers.jobs.posts.articles import boilerplate, pagination
from trawl.workers.jobs.posts.articles.listings import is_listing
from trawl.workers.jobs.posts.articles.metadata import PageMetadata, gather
from trawl.workers.jobs.posts.articles.pages import joined, read_article
from trawl.workers.jobs.posts.articles.pubdates import choose_date
from trawl.workers.jobs.posts.articles.titles import choose_title
from trawl.workers.jobs.posts.syndication import read_channel

URL = "https://lab.test/x/"
NOW = datetime(2026, 1, 1, tzinfo=UTC)
REMARK = f'<a class="author">A Reader</a><time datetime="2025-05-05">May</time><p>{PROSE * 3}</p>'


def read(body, head=""):
    return read_article(f"<html><head>{head}</head><body>{body}</body></html>".encode(), URL)


@pytest.mark.parametrize(
    "page",
    [
        f'<main><h1>Note</h1><div class="entry-content">It is back.</div><div class="wp-block-comments">{REMARK}',
        f'<article><h1>Note</h1><p>It is back.</p><section id="comments">{REMARK}</section></article>',
        f'<h2>Note</h2><div class="post-body">It is back.</div><ol><li class="comment">{REMARK}</li></ol>',
    ],
)
def test_a_comment_is_never_the_post_nor_its_author_or_date(page):
    article = read(f"<div><a href='/'>Lab</a> <a href='/about/'>About</a></div>{page}<footer>Made at night</footer>")
    assert (article.text, article.author, article.metadata.dates) == ("It is back.", None, {})
    assert "quiet hour" not in article.html


def test_comments_in_code_stay_and_a_marked_lead_is_not_the_whole_post():
    code = '<pre><div class="comment"># wait for the night</div></pre>'
    assert "wait for the night" in read(f"<article><p>{PROSE}</p>{code}</article>").text
    assert "quiet hour" in read(f'<div class="post-content">A lead.</div><div>{PROSE}<br>{PROSE}</div>').text


@pytest.mark.parametrize("pattern", ["Report {}: loader analysis", "Threat report: week {}", "Part {} - the loader"])
@pytest.mark.parametrize(
    ("heading", "in_feed", "site"), [("h1", True, ""), ("h1", False, " - Lab"), ("h2", True, " | Lab")]
)
def test_words_that_a_series_shares_stay_in_its_titles(pattern, heading, in_feed, site):
    titles = [pattern.format(number) for number in range(5)]
    pages = [gather(f"<title>{title}{site}</title><{heading}>{title}</{heading}>") for title in titles]
    brands = boilerplate.learn(pages).brands
    given = [{"feed": title} if in_feed else {} for title in titles]
    assert [choose_title(page, URL, fed, brands)[0] for page, fed in zip(pages, given, strict=True)] == titles


def test_a_logo_that_begins_the_title_is_not_the_title():
    page = gather("<title>Quiet Notes - A loader</title><h1>Quiet Notes</h1><h2>A loader</h2>")
    assert choose_title(page, URL, {}, ())[0] == "A loader"


@pytest.mark.parametrize(
    "footer",
    [
        '<a href="https://other.test/2009/08/12/theme/">Theme</a>',
        '<a href="https://other.test/2009/08/theme/">https://other.test/2009/08/theme/</a>',
        '<img src="//other.test/2009/08/12/badge.png">',
        '<a href="/2009/08/12/first/">Our first post</a>',
    ],
)
def test_another_pages_url_does_not_date_a_page(footer):
    assert choose_date(read(f"<p>{PROSE}</p><footer>{footer}</footer>").metadata, URL, {}, (), NOW) is None


@pytest.mark.parametrize(("byline", "author"), [("", None), ('<a rel="author" href="/">n1ght</a>', "n1ght")])
def test_the_sites_title_is_no_author(byline, author):
    logo = '<header><a class="site-title" rel="author" href="/">Quiet Lab</a></header>'
    assert read(f"{logo}<article><header><h1>Note</h1>{byline}</header><p>{PROSE}</p></article>").author == author


def test_meta_keywords():
    assert gather('<meta name="Keywords" content="loader, , APT,loader">').keywords == ["loader", "APT"]


@pytest.mark.parametrize(
    ("path", "claims", "is_post"),
    [
        ("index2.html", None, False),
        ("authors.html", None, False),
        ("about/", "article", False),
        ("pages/contact.html", None, False),
        ("about/", "post", True),
        ("about-loaders/", None, True),
        ("2020/01/contact/", None, True),
    ],
)
def test_pages_that_are_no_posts(path, claims, is_post):
    assert is_listing(f"https://lab.test/{path}", "", claims) != is_post


@pytest.mark.parametrize(
    ("first", "link"), [("/x/", "/x/2/"), ("/x", "/x?page=2"), ("/?p=7", "/?p=7&page=2"), ("/x.html", "/x.html/2")]
)
def test_the_link_to_a_second_page(first, link):
    links = [f"https://lab.test{each}" for each in ("/y/2/", "/x/3/", link)]
    assert pagination.linked_page(links, f"https://lab.test{first}", 2) == links[-1]


def test_only_more_of_the_same_post_is_joined_to_it():
    def page(title, text):
        return read(
            f'<h1>{title}</h1><div class="entry-content"><p>{text}</p><p class="page-links">Pages: 1 2</p></div>'
        )

    first = page("Note 1", "One.")
    assert joined(first, page("Note 1 - Page 2", "Two.")).text == "One.\nTwo."
    assert (joined(first, page("Note 12", "Two.")), joined(first, page("Note 1", "One."))) == (None, None)


@pytest.mark.parametrize(
    ("links", "sections"),
    [
        (["/log#a", "/log#b", "/log#c"], 3),
        (["/monday#a", "/tuesday#a", "/tuesday#b"], 3),
        (["/log", "/log", "/log"], 3),
        (["/a", "/a", "/b"], 0),
        (["/a#more-1", "/b#everything", "/b#utm_source=feed"], 0),
    ],
)
def test_entries_at_anchors_of_one_page_are_posts_of_their_own(links, sections):
    items = (f"<item><link>{link}</link><guid>g{n}</guid><title>T{n}</title></item>" for n, link in enumerate(links))
    found = anchors.settled(read_channel(f"<rss><channel>{''.join(items)}</channel></rss>".encode(), URL))
    assert len({(item.url, item.anchor) for item in found if item.anchor}) == sections


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_feed_with_odd_items(encoding):
    good = {"url": "/a", "title": "<b> \ud800é", "content_html": "<p onclick=x>Hi", "author": {"name": "n1ght"}}
    odd = [None, {"id": 1}, {"url": "/b", "title": 5, "tags": [1, "APT"], "authors": "x", "date_published": []}]
    body = json.dumps({"version": "https://jsonfeed.org/version/1", "items": [good, *odd]}).encode(encoding)
    assert [item.said for item in read_channel(body, URL).items] == [
        {"title": "<b> é", "author": "n1ght", "html": "<div><p>Hi</p></div>"},
        {"categories": ["APT"]},
    ]
    assert read_channel(b'{"items": []}', URL) is read_channel(body[:-9], URL) is None


def test_hugos_year_1_is_no_date():
    item = "<item><link>/a</link><pubDate>Mon, 01 Jan 0001 00:00:00 +0000</pubDate></item>"
    [found] = read_channel(f"<rss><channel>{item}</channel></rss>".encode(), URL).items
    assert (found.said, found.has_null_date) == ({}, True)


def test_where_some_posts_have_update_dates_only_the_last_months_others_are_asked_for_again():
    watched = {"pubdate": NOW, "versions": {"1": {"lastmod": NOW.isoformat()}}}
    fresh, older = ({"pubdate": NOW - timedelta(days=days)} for days in (3, 90))
    assert revising.unwatched([watched, fresh, older], NOW) == [fresh]


def test_a_feeds_moment_takes_the_offset_that_the_page_gives_it():
    page = PageMetadata(dates={"time": "2023-01-01T08:00:00-05:00"})
    feed = {"feed": datetime(2023, 1, 1, 13, tzinfo=UTC)}
    moment, source = choose_date(page, "https://a.test/short/", feed, [], datetime(2024, 1, 1, tzinfo=UTC))
    assert (moment.isoformat(), source) == ("2023-01-01T08:00:00-05:00", "feed")
