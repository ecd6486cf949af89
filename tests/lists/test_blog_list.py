"""Lists of blogs, as feed readers export them and as people keep them."""

import pytest

from trawl.core.errors import InputError
from trawl.producer.inputs import blog_list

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


def outline(attributes, url=B):
    return f'<outline {attributes} type="rss" xmlUrl="{url}" />'


@pytest.mark.parametrize(
    ("written", "title"),
    [
        (outline('text="Bob "the" builder"'), 'Bob "the" builder'),
        (outline('text=""Quoted""'), '"Quoted"'),
        (outline('text="12" singles"'), '12" singles'),
        (outline('text="B" description="By <a href="https://c.example/" title="C" rel="me">C</a>."'), "B"),
        (outline('text="B" description="<img src="x.png"/> <!-- and\n<br> more"'), "B"),
        (outline('text="The <outline> tag, and </outline> too"'), "The <outline> tag, and </outline> too"),
        (outline('text="I <3 x > y"'), "I <3 x > y"),
        (outline('text="Say "hi"> there"'), 'Say "hi"> there'),
        (outline('text="Q&notes &amp; R&D"'), "Q&notes & R&D"),
        (outline('text="B" text="again" checked'), "B"),
        (f"<OUTLINE TEXT='Bob's' XMLURL='{B}'></Outline>", "Bob's"),
        (f"<outline text=B xmlUrl={B} >\n</outline>", "B"),
        (f'<outline text = "B"xmlUrl = " {B} ">', "B"),
        (f'<outline text="B" xmlUrl="{B}"', "B"),
        (f'<outline text="B" xmlUrl="{B}"><note by="me"/></outline>', "B"),
        (f"<!-- {outline('', 'https://off.example/')} -->" + outline('text="B"'), "B"),
    ],
)
def test_an_odd_outline_costs_neither_its_feed_nor_its_folder(tmp_path, written, title):
    last, top = outline('text="A"', A), outline('text="C"', "https://c.example/")
    found = read(tmp_path, f'<opml><body><outline text="A "big" & <b>odd</b>">{written}{last}</outline>{top}</opml>')
    folder = ['A "big" & <b>odd</b>']
    assert [(each.address, each.title, each.categories) for each in found.blogs] == [
        (B, title, folder),
        (A, "A", folder),
        ("https://c.example/", "C", []),
    ]
    assert found.notes == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f'<opml>{outline("")}\n<outline text="Empty"></outline></opml>', "line 2 (Empty)"),
        (f'<opml>{outline("")}\n<outline text="Lost" xmlUrl=""/></opml>', "line 2 (Lost)"),
        (f'<opml>{outline("")}\n<outline text="More" type="include" url="{A}"/></opml>', "line 2 (More)"),
        (f'<opml>{outline("")}\n<outlin text="Typo" xmlUrl="{A}"/></opml>', "1 entry without a usable URL"),
        (f'<opml><outline text="Open">{outline("")}</opml>', "do not pair up"),
        (f"htp://a.example/\n{B}", "line 1 (htp://a.example/)"),
        (f"{B}\nhttps://me:hunter2@a.example/", "line 2 (https://a.example/)"),
        (f"{B}\n192.0.2.0/29", "line 2 (192.0.2.0/29)"),
        (f"{B} {A}", "several URLs in 1 row"),
        ("b.example/blog/, a.example", "several URLs in 1 row"),
        (f"url,tags\n{B},{'x' * 201}", "some were cut"),
    ],
)
def test_no_entry_is_lost_unsaid(tmp_path, content, said):
    found = read(tmp_path, content)
    assert [each.address for each in found.blogs] == [B]
    assert said in found.notes[0]


@pytest.mark.parametrize(
    "url", ["https://a.example/feed.xml?cat=3,7", "https://a.example/rss;id=1", "https://a.example/?t=a|b,c"]
)
@pytest.mark.parametrize("layout", ["{}", "{}\n" + B, "- {}  # mine\n" + B, "url\n{}", "name,url,tags\nA,{},x"])
def test_a_url_that_holds_a_separator_stays_whole(tmp_path, url, layout):
    found = read(tmp_path, layout.format(url))
    assert (found.blogs[0].address, found.notes) == (url, [])
    assert [each.address for each in blog_list.of_typed(f" {url}, {B}").blogs] == [url, B]


def test_spellings_of_one_blog_are_one_entry(tmp_path):
    found = read(tmp_path, f"{B}\nhttp://www.b.example/blog\n{B}index.html?utm_source=x\nb.example:8443/blog/\n")
    assert [each.address for each in found.blogs] == [B, "https://b.example:8443/blog/"]


def test_a_spreadsheets_padding_is_no_lines(tmp_path):
    assert len(read(tmp_path, f"url,name\n{B},B\n" + ",\n" * 1_000_000).blogs) == 1
