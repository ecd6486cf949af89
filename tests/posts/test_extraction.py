"""What belongs to a post's text, in the markup of the common blog engines: its captions and lead, and no comment."""

import json
from dataclasses import replace

import pytest

from tests.posts.blog import PROSE
from trawl.core.store.posts import posts
from trawl.workers.jobs.posts import revising
from trawl.workers.jobs.posts.articles.listings import is_essay, is_listing
from trawl.workers.jobs.posts.articles.metadata import MAX_NAMES, gather
from trawl.workers.jobs.posts.articles.pages import read_article

URL = "https://lab.test/x/"
FIRST, LAST = f"It begins here.{PROSE}", f"It ends here.{PROSE}"
IMAGE, CAPTION = '<a href="/big.png"><img src="/a.png"></a>', "The beacon as seen in Wireshark"
RANT = "".join(
    f"<p>Remark {n}: readers disagree at great length, and quote each other as they go.</p>" for n in range(40)
)
SAID = f'<h1>Buy pills</h1><a rel="author" href="/u">Some Reader</a><time datetime="2025-05-05">May</time>{RANT}'
THEMES = {
    "classic": '<article><h1 class="entry-title">A loader</h1><div class="entry-content">{body}</div></article>{after}',
    "block": '<main><h1 class="wp-block-post-title">A loader</h1><div class="entry-content">{body}</div>{after}</main>',
    "blogger": '<h1>Lab</h1><div class="post"><h3 class="post-title">A loader</h3><div class="post-body">{body}</div>'
    "{after}</div>",
    "ghost": '<article><h1 class="article-title">A loader</h1><section class="gh-content">{body}</section>{after}'
    "</article>",
    "substack": '<article><h1 class="post-title">A loader</h1><div class="available-content"><div class="body markup">'
    "{body}</div></div></article>{after}",
    "unclosed": '<h1>A loader</h1><div class="entry-content">{body}{after}',
    "bare": "<article><h2>A loader</h2>{body}</article>{after}",
}
COMMENTS = [
    f'<div id="comments" class="comments-area"><ol class="comment-list"><li><article>{SAID}</article></li></ol></div>',
    f'<div class="wp-block-comments"><ol class="wp-block-comment-template"><li>{SAID}</li></ol></div>',
    f'<div class="comments" id="comments"><div class="comment-block">{SAID}</div></div>',
    f'<div id="disqus_thread"><div class="post-content"><div class="post-body">{SAID}</div></div></div>',
    f'<div class="single-post-section comments-section"><div class="comment-body">{SAID}</div></div>',
    f'<div class="CommentList"><div>{SAID}</div></div>',
    f'<div itemscope itemtype="https://schema.org/Comment">{SAID}</div>',
    f'<div class="comment">{SAID}</div>' * 2,
    f"<h3>12 Responses to “A loader”</h3><div>{SAID}</div>",
    f"<section><header><h3>Comments</h3></header><div>{SAID}</div></section>",
]


def read(body, head=""):
    return read_article(f"<html><head><title>A loader - Lab</title>{head}</head><body>{body}".encode(), URL)


def stored(article):
    post = revising.with_article(posts.blank("feed", 1, URL), article)
    return revising.with_metadata(post, revising.SiteProfile.of({}))


@pytest.mark.parametrize("theme", THEMES)
@pytest.mark.parametrize("own", ["It is back.", FIRST + LAST], ids=["short", "long"])
def test_comments_never_become_the_post(theme, own):
    for comments in COMMENTS:
        post = stored(read(THEMES[theme].format(body=f"<p>{own}</p>", after=comments)))
        assert (post["title"], post["author"], post["published"]) == ("A loader", None, None), comments[:60]
        assert own in post["text"], comments[:60]
        assert "Remark" not in post["text"] + post["html"], comments[:60]


@pytest.mark.parametrize(
    "page",
    [
        '<div class="comment"><h1>A loader</h1>{}</div>',
        '<article class="has-comments category-comments"><h1>A loader</h1>{}</article>',
        '<h1>A loader</h1><div class="entry-content"><section id="comments"><h2>Comments</h2>{}</section></div>',
        "<article><h1>A loader</h1><p>On the syntax.</p><h2>Comments</h2>{}</article>",
        "<article><h1>A loader</h1><h2>5 thoughts on loaders</h2>{}</article>",
    ],
)
def test_a_post_about_comments_keeps_its_text(page):
    assert FIRST in read(page.format(f"<p>{FIRST}</p><p>{LAST}</p>")).text


@pytest.mark.parametrize(
    "figure",
    [
        f'<figure class="wp-block-image">{IMAGE}<figcaption class="wp-element-caption">{CAPTION}</figcaption></figure>',
        f'<div class="wp-caption aligncenter">{IMAGE}<p class="wp-caption-text">{CAPTION}</p></div>',
        f'<dl class="gallery-item"><dt>{IMAGE}</dt><dd class="wp-caption-text gallery-caption">{CAPTION}</dd></dl>',
        f'<table class="tr-caption-container"><tr><td>{IMAGE}<tr><td class="tr-caption">{CAPTION}</td></table>',
        f'<figure class="kg-card kg-card-hascaption">{IMAGE}<figcaption><span>{CAPTION}</span></figcaption></figure>',
        f'<div class="captioned-image-container"><figure>{IMAGE}<figcaption>{CAPTION}</figure></div>',
    ],
)
def test_a_caption_is_in_the_text_once_and_in_its_place(figure):
    for theme in THEMES.values():
        text = read(theme.format(body=f"<p>{FIRST}</p>{figure}<p>{LAST}</p>", after="")).text
        assert text.count(CAPTION) == 1, theme
        assert text.index("It begins") < text.index(CAPTION) < text.index("It ends"), theme


def test_the_lead_and_the_lead_images_caption_are_the_posts_and_a_teasers_are_not():
    lead = "What a week of watching one sample taught us."
    header = f'<p class="article-excerpt">{lead}</p><figure class="article-image">{IMAGE}<figcaption>{CAPTION}</figure>'
    teaser = f'<p class="excerpt">Next week, another sample is watched.</p><aside><figure>{IMAGE}<figcaption>Next'
    body = f'<section class="gh-content"><p>{FIRST}</p><p>{LAST}</p></section>'
    article = read(f"<article><header><h1>A loader</h1>{header}</header>{body}</article>{teaser}")
    for kept in (article.text, article.html):
        assert (kept.count(lead), kept.count(CAPTION), "Next" in kept) == (1, 1, False)


def test_a_post_keeps_all_its_tags_keywords_and_authors_and_its_whole_title():
    tags, authors = [f"tag {n} {'x' * 90}" for n in range(63)], [f"Ann Number{n}" for n in range(40)]
    title = " ".join(["word"] * 150)
    linked = {"@type": "Article", "headline": title, "keywords": ",".join(tags), "author": authors}
    heads = [
        f'<script type="application/ld+json">{json.dumps(linked)}</script>'
        f'<meta name="keywords" content="{",".join(tags)}">',
        "".join(f'<meta property="article:tag" content="{tag}">' for tag in tags),
        "".join(f'<a rel="tag" href="/tag/">{tag}</a>' for tag in tags),
    ]
    found = [stored(read_article(f"{head}<p>{FIRST}</p>".encode(), URL)) for head in heads]
    assert [post["categories"] for post in found] == [tags] * 3
    first = found[0]
    assert (first["title"], first["author"], first["clues"]["keywords"]) == (title, "; ".join(authors), tags)
    assert first["cut"] is None


def test_a_post_says_which_limit_it_met():
    many = "".join(f'<meta property="article:tag" content="t{n}">' for n in range(MAX_NAMES + 1))
    article = read(f"<p>{FIRST}</p>", many)
    assert "1,000 categories" in stored(article)["cut"]
    assert "4 MiB" in stored(replace(article, text="é" * revising.MAX_BODY_BYTES))["cut"]


@pytest.mark.parametrize(
    ("classes", "is_post"),
    [
        ("page page-id-7 paged-2 page-paged-2", False),
        ("home blog paged paged-2", False),
        ("archive category category-news", False),
        ("single single-post postid-7 category-archive", True),
    ],
)
def test_wordpress_tells_its_listings_even_if_they_describe_an_article(classes, is_post):
    linked = '<script type="application/ld+json">{"@type": "BlogPosting", "headline": "One"}</script>'
    assert is_listing(URL, "", gather(f'{linked}<body class="{classes}">').claims) != is_post


@pytest.mark.parametrize(
    ("markup", "length", "is_post"),
    [
        ("<p>July 7, 2020</p>", 8000, True),
        ('<time datetime="2020-07-07">In July</time>', 8000, True),
        ("<p>July 7, 2020</p>", 800, False),
        ("<p>Last updated <span>July 7, 2020</span></p>", 8000, False),
        (
            '<script type="application/ld+json">{"@type": "WebPage", "datePublished": "2020-07-07"}</script>',
            8000,
            False,
        ),
    ],
)
def test_a_page_reads_as_a_post_if_it_is_long_and_dated(markup, length, is_post):
    assert is_essay("x" * length, gather(markup)) == is_post
