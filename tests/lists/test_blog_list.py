"""Lists of blogs, as feed readers export them and as people keep them."""

import pytest

from core.errors import InputError
from producer.inputs import blog_list

A, B = "https://a.example/feed?x=1&y=2", "https://b.example/blog/"
FILED = [(A, "Café", ["News", "EU"]), (B, "B", [])]
BARE = [(A, "", []), (B, "", [])]


def read(tmp_path, content):
    (tmp_path / "list").write_bytes(content.encode() if isinstance(content, str) else content)
    return blog_list.read(str(tmp_path / "list"))


OPML = (
    '<?xml version="1.0" encoding="{}"?>\n<opml><head><title>Mine</title></head><body><outline text="News">'
    f'<outline title="EU"><outline text="Café" xmlUrl="{A}" htmlUrl="https://a.example/"/></outline></outline>'
    f'<outline text="B" type="link" URL="{B}"/></body></opml>'
)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (OPML.format("UTF-8").replace("&", "&amp;"), FILED),
        (OPML.format("UTF-8").replace("é", "&eacute;"), FILED),
        (OPML.format("ISO-8859-1").encode("latin-1"), FILED),
        (OPML.format("UTF-16").encode("utf-16"), FILED),
        pytest.param(OPML.format("UTF-8").replace("<body>", "<body>" + " " * 70_000), FILED, id="one long line"),
        (
            f'<opml><outline text="Café" category="/News,EU" xmlUrl="{A}"/><outline text="B" xmlUrl="{B}"/></opml>',
            FILED,
        ),
        (f'Name,Website,RSS feed,Category\nCafé,https://a.example/,{A},"News, EU"\nB,b.example/blog/,,\n', FILED),
        (f"My blogs\n\nFolder;Title;URL\r\nNews;Café;{A}\r\n;;\r\n;B;{B}\r\nEU;;{A}\r\n", FILED),
        (f'{{"url": "{A}", "title": "Café", "tags": "News|EU"}}\n{{"url": "{B}", "title": "B"}}\n', FILED),
        (f"# vendors\n{A}  # the best\n\n  <{B}>\n{B}\n", BARE),
        (f"Reading list\n- [Café, the blog]({A})\n2. b.example/blog/\n", BARE),
        (f"Example.com\t{A}\nB\t{B}\n", BARE),
        (f"{A},vendor\n{B},\n", BARE),
        (
            "feed://a.example/rss\nfeed:https://b.example/rss\n",
            [("http://a.example/rss", "", []), ("https://b.example/rss", "", [])],
        ),
    ],
)
def test_a_list_gives_its_blogs(tmp_path, content, expected):
    found = read(tmp_path, content)
    assert ([(each.address, each.title, each.categories) for each in found.blogs], found.notes) == (expected, [])


def test_what_is_left_out_is_told(tmp_path):
    assert "2 entries without a usable URL, such as line 2" in read(tmp_path, f"{A}\nto do\nftp://c.example/").notes[0]
    cut = read(tmp_path, OPML.format("UTF-8").partition('<outline text="B"')[0])
    assert ([each.address for each in cut.blogs], "cut off" in cut.notes[0]) == ([A], True)


def test_no_entity_is_expanded(tmp_path):
    found = read(tmp_path, f'<!DOCTYPE opml [<!ENTITY e "boom">]><opml><outline text="&e;" xmlUrl="{B}"/></opml>')
    assert found.blogs[0].title == "&e;"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no blog"),
        ("<opml><body/></opml>", "holds no blog"),
        (f"<rss><channel><link>{B}</link></channel></rss>", "not OPML"),
        ("a.example\nb.example\nc.example\n", "limit of 2 blogs"),
    ],
)
def test_a_file_that_is_no_list_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(blog_list, "MAX_BLOGS", 2)
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
