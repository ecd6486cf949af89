"""Reading one page: title, date, author and body."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.posts.blog import PROSE
from trawl.core.parse.html import Markup
from trawl.workers.jobs.posts.articles import boilerplate
from trawl.workers.jobs.posts.articles.listings import is_listing
from trawl.workers.jobs.posts.articles.metadata import decode, gather
from trawl.workers.jobs.posts.articles.pages import read_article
from trawl.workers.jobs.posts.articles.pubdates import choose_date
from trawl.workers.jobs.posts.articles.titles import choose_title
from trawl.workers.jobs.posts.syndication import read_channel

URL = "https://lab.test/blog/x1/"
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def meta(name, content):
    return f'<meta property="{name}" content="{content}">'


def linked(**node):
    return f'<script type="application/ld+json">{json.dumps({"@graph": [{"@type": "BlogPosting"} | node]})}</script>'


@pytest.mark.parametrize(
    ("page", "title", "source"),
    [
        ("<title>Post name | Site name</title>", "Post name", "title"),
        ("<title>Acme - Post name</title>" + meta("og:site_name", "Acme"), "Post name", "title"),
        ("<title>Post name - Acme Blog</title>" + meta("og:site_name", "Acme"), "Post name", "title"),
        ("<title>Log4j - what we know</title>", "Log4j - what we know", "title"),
        ("<title>Post name - Acme</title><h1>Acme</h1><h1>Post name</h1>", "Post name", "heading"),
        ("<title>Post name - Acme</title><h1>Acme</h1><h2>Post name</h2>", "Post name", "heading"),
        ("<title>Post name - Acme</title><h1>Menu</h1>" + meta("og:title", "Post name"), "Post name", "open-graph"),
        ("<title>Lab</title><h1>A title of its own</h1>", "A title of its own", "heading"),
        ("<title>Best tips | Lab</title>" + linked(headline="R&amp;D notes"), "R&D notes", "json-ld"),
        ("<title>Using a | b</title><h1>Using a | b</h1>", "Using a | b", "heading"),
        ("<h1>Post name<a href='#'>¶</a></h1>", "Post name", "heading"),
    ],
)
def test_the_title_is_without_the_sites_name(page, title, source):
    assert choose_title(gather(page), URL, {}, ()) == (title, source)


def test_branding_is_learnt_from_other_pages_and_a_series_is_not_taken_for_it():
    pages = [gather(f"<title>Weekly: {name} - Deep Notes</title>") for name in "AB"]
    pages += [gather(f"<title>{name} - Deep Notes</title>") for name in ("Cats", "Dogs")]
    brands = boilerplate.learn(pages).brands
    assert [choose_title(page, URL, {}, brands)[0] for page in pages] == ["Weekly: A", "Weekly: B", "Cats", "Dogs"]


def test_a_title_that_every_page_has_gives_way_to_the_feeds():
    pages = [gather("<title>Welcome</title>")] * 3
    assert choose_title(pages[0], URL, {"feed": "Real"}, boilerplate.learn(pages).brands) == ("Real", "feed")


@pytest.mark.parametrize(
    ("markup", "url", "expected"),
    [
        (linked(datePublished="2020-05-06T07:00+02:00", dateModified="2024-01-01"), URL, "2020-05-06T07 json-ld"),
        (linked(dateModified="2024-01-01") + meta("article:published_time", "2020-05-06"), URL, "2020-05-06T00 meta"),
        (
            linked(datePublished="2020-05-07T02:00:00Z") + "<!-- 2020-05-06T21:00:00-05:00 -->",
            URL,
            "2020-05-06T21 json-ld",
        ),
        (linked(datePublished="2999-01-02"), "https://lab.test/2019/04/05/x/", "2019-04-05T00 url"),
        (
            "<aside><time datetime='2024-02-02'></time></aside><time datetime='2018-02-03'></time>",
            URL,
            "2018-02-03T00 time",
        ),
        ("<div><span>7 March 2017</span></div>", URL, "2017-03-07T00 dateline"),
        ("", "https://lab.test/2019/04/x/", "2019-04-01T00 url"),
        ("<footer>© 2024 Lab</footer>", URL, "2025-12-31T00 lastmod"),
    ],
)
def test_the_date_is_that_of_first_publication(markup, url, expected):
    metadata = read_article(f"<html><body>{markup}<p>{PROSE}</p>".encode(), url).metadata
    moment, source = choose_date(metadata, url, {"lastmod": datetime(2025, 12, 31, tzinfo=UTC)}, (), NOW)
    assert f"{moment.isoformat()[:13]} {source}" == expected


def test_a_date_that_every_page_shows_is_no_posts_date():
    pages = [gather("<time datetime='2025-12-25'>today</time>")] * 5
    assert choose_date(pages[0], URL, {}, (), NOW)[1] == "time"
    assert choose_date(pages[0], URL, {}, boilerplate.learn(pages).dates, NOW) is None


@pytest.mark.parametrize(
    ("days", "bulk"), [([1, 2, 3, 4, 5], []), ([1, 1, 2], []), ([1, 2, 9, 9, 9, 9], ["2024-01-09"])]
)
def test_a_bulk_date_is_one_that_much_of_the_site_shares(days, bulk):
    assert boilerplate.bulk_days(datetime(2024, 1, day, tzinfo=UTC) for day in days) == bulk


@pytest.mark.parametrize(
    ("markup", "author"),
    [
        (linked(author=[{"name": "Night Shift"}, {"name": "Sample Desk"}]), "Night Shift; Sample Desk"),
        ('<meta name="author" content="By Night Shift">', "Night Shift"),
        ('<a rel="author" href="/u">n1ght</a>', "n1ght"),
        ("", None),
    ],
)
def test_the_author(markup, author):
    assert read_article(f"<html><body>{markup}<p>{PROSE}</p>".encode(), URL).author == author


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("<meta charset=iso-8859-1>café €".encode("cp1252"), "", "café €"),
        ("привет".encode("cp1251"), "text/html; charset=windows-1251", "привет"),
        ("<meta charset=shift_jis>日本語".encode("shift_jis"), "text/html", "日本語"),
        ("<meta charset=iso-8859-1>café".encode(), "", "café"),
        ("<p>café".encode("utf-16"), "", "café"),
        ("café</p>".encode("cp1252"), "text/html; charset=nonsense", "café</p>"),
    ],
)
def test_encodings(body, content_type, text):
    assert decode(body, content_type).endswith(text)


@pytest.mark.parametrize(
    ("label", "codec", "title"),
    [
        ("shift_jis", "cp932", "①髙橋の日記"),
        ("euc-kr", "cp949", "똠방각하"),
        ("gb2312", "gb18030", "朱镕基𠀀"),
        ("gbk", "gb18030", "朱镕基𠀀"),
        ("big5", "big5hkscs", "香港嘅天氣"),
        ("iso-8859-9", "cp1254", "“Şişli”"),
        ("tis-620", "cp874", "“ภาษาไทย”"),
        ("us-ascii", "cp1252", "“Grüße”"),
    ],
)
def test_posts_and_the_spider_widen_an_encoding_as_browsers_do(label, codec, title):
    for start, header in [(f"<meta charset={label}>", ""), ("", f"text/html; charset={label}")]:
        body = f"{start}<title>{title}</title>".encode(codec)
        assert gather(decode(body, header)).titles["title"] == Markup(URL, body, header).title == title


def test_a_feeds_date_keeps_its_named_zone():
    item = f"<item><link>{URL}</link><pubDate>Mon, 01 Jul 2024 12:00:00 CEST</pubDate></item>"
    [found] = read_channel(f"<rss><channel>{item}</channel></rss>".encode(), URL).items
    assert found.said["published"] == "2024-07-01T12:00:00+02:00"


def test_the_html_keeps_code_tables_and_images_and_drops_the_rest():
    article = read_article(
        f"""<html><head><base href="/assets/"></head><body><nav><a href="/">Home</a></nav>
        <article><p style="color: red">{PROSE} <a href="ref.html">Source</a></p>
        <figure><img src="data:," data-src="a.png" alt="A"><noscript><img src="a.png"></noscript></figure>
        <div class="highlight">
        <pre class="x"><code class="language-py hl">def f():\n    <span>return</span> 1</code></pre></div>
        <table><tr><th>Hash</th><td colspan="2">d41d8cd9</td></tr></table><p>That is all for this week.</p>
        <div class="share"><a href="/t">Tweet this</a></div></article>
        <div id="comments"><p>First! What a fine post, and a long comment to go with it.</p></div>""".encode(),
        URL,
    )
    for kept in (
        '<a href="https://lab.test/assets/ref.html">Source</a>',
        '<pre><code class="language-py">def f():\n    return 1</code></pre>',
        '<td colspan="2">d41d8cd9</td>',
    ):
        assert kept in article.html
    assert article.html.count('src="https://lab.test/assets/a.png"') == 1
    assert not any(word in article.html for word in ("Home", "Tweet", "First!", "style"))
    assert "d41d8cd9" in article.text
    assert "return 1" in article.text


@pytest.mark.parametrize("path", ["", "tag/apt/", "author/x", "page/2/", "category/a/page/3", "2020/05/", "?paged=2"])
def test_listings(path):
    assert is_listing(f"https://lab.test/tags/{path}", "/tags")


@pytest.mark.parametrize(
    "path", ["tag-managers/", "2020/05/a-post/", "?p=12", "category/a/a-post/", "page-tables/", "1234/"]
)
def test_posts_that_look_like_listings(path):
    assert not is_listing(f"https://lab.test/tags/{path}", "/tags")


PIECES = [
    "<title>",
    "<h1>",
    "</h1>",
    "<a href='http://[",
    "'>",
    "<img src=",
    "<pre>",
    "<table>",
    "&#0;",
    "&#xb;",
    PROSE,
]
PIECES += [
    '<script type="application/ld+json">',
    '{"@type": "Article", "headline": "\\ud800|", "author": [[1]]}',
    "</script>",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=3), max_size=12))
def test_any_page_gives_what_can_be_stored(pieces):
    article = read_article(b"".join(pieces), URL)
    title = choose_title(article.metadata, URL, {}, ())
    assert b"<script" not in article.html.encode()
    assert json.dumps([title, article.text, article.author, vars(article.metadata)], ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "odd", ["<pre>&#27;[31m red</pre>&#2;", meta("article:published_time", "2020-01-01T00:00:00+99:00")]
)
def test_a_terminals_escape_or_an_impossible_offset_does_not_cost_the_text(odd):
    assert "quiet hour" in read_article(f"<html><body><article><p>{PROSE}</p>{odd}</article>".encode(), URL).html


@pytest.mark.parametrize(
    ("rest", "claims"),
    [
        ("<article>Another</article>", "listing"),
        ("<div id='comments'><article>Thanks</article></div>", None),
        ("<article>Read next</article>" + meta("article:published_time", "2020-05-06"), None),
    ],
)
def test_a_post_whose_body_has_the_class_blog_is_no_listing(rest, claims):
    assert gather(f"<body class='blog'><article>One</article>{rest}").claims == claims


@pytest.mark.parametrize("between", ["<font size=2>a line<br>" * 400, "</body></html>"], ids=["deep", "early end"])
def test_broken_markup_does_not_cost_the_rest_of_the_post(between):
    rest = f"<p>The last word is that the samples were harmless after all.</p>{linked(headline='Notes')}"
    article = read_article(f"<html><body><div><p>{PROSE}</p>{between}{rest}".encode(), URL)
    assert "harmless after all" in article.text
    assert "harmless after all" in article.html
    assert article.metadata.titles == {"json-ld": "Notes"}


def test_lists_too_deep_to_recurse_into_are_read():
    """Whether the innermost few belong to the text is trafilatura's choice. The HTML has them all."""
    article = read_article(f"<html><body><div><p>{PROSE}</p>{'<ul><li>an item' * 600}".encode(), URL)
    assert article.html.count("an item") == 600
    assert article.text.count("an item") > 550


def test_metadata_is_in_the_pages_order_whichever_rule_finds_it():
    marks = ["<b class='p-category'>{}</b>", "<a rel='category tag'>{}<script>x()</script></a>"]
    page = "".join(marks[number % 2].format(f"c{number}") for number in range(100))
    assert gather(page).categories == [f"c{number}" for number in range(100)]
