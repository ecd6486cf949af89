import pytest

from trawl.cli.jobs import parse_job
from trawl.core.errors import InputError
from trawl.core.jobs import warm as values
from trawl.core.jobs.parsing import to_headers
from trawl.core.jobs.warm import WarmOptions
from trawl.operations.orders.warm import sources
from trawl.producer.inputs import url_list
from trawl.values.queries import with_query, without_query
from trawl.workers.jobs.warm.request_headers import headers_for


@pytest.mark.parametrize(
    "words",
    [
        ["--header", "Bearer s3cret"],
        ["--header", ": s3cret"],
        ["--header", "X Token: s3cret"],
        ["--header", "X-Token: s3cret\r\nHost: other"],
        ["--header", "Content-Length: 5"],
        ["--header", "X-Token:", "s3cret"],
        ["--header", "X-Token: " + "s3cret" * 2000],
        ["--query", "test"],
        ["--query", "=1"],
        ["--query", ""],
        ["--query", "a=1\n"],
        ["--variant", "tablet"],
        ["--variant", "a=mobile", "--variant", "a=desktop"],
        ["--min-hit-rate", "95"],
        ["--min-hit-rate", "nan"],
        ["--min-hit-rate", "1", "--detach"],
        ["--asset-host", "*.cdn.test"],
    ],
    ids=lambda words: " ".join(words)[:40],
)
def test_a_malformed_flag_exits_2_before_any_request_and_shows_no_secret(words, monkeypatch):
    monkeypatch.delattr(sources, "to_plan")
    with pytest.raises(InputError) as refusal:
        parse_job(["warm", "--seed", "http://127.0.0.1:1/", *words])
    assert refusal.value.exit_code == 2 and "s3cret" not in str(refusal.value)


def test_values_as_people_type_them():
    assert values.to_query(["?a=1&b=", "q=x y#é", "p=100%", "e=%2F", "a=1"]) == (
        *("a=1", "b=", "q=x%20y%23%C3%A9", "p=100%25", "e=%2F"),
    )
    assert to_headers(["Cookie:a=1", "cookie: b=2", "Referer: http://a/"]) == (
        *(["Cookie", "a=1; b=2"], ["Referer", "http://a/"]),
    )
    assert values.to_share("95%") == values.to_share(".95") == 0.95


def test_variants_are_named_without_their_secrets():
    texts = ["Mobile; Accept-Language: de,en;q=0.5", "Cookie: id=s3cret; b=2", "uk=X-Country: GB; X-Money: GBP"]
    mobile, member, uk = values.to_variants(texts)
    assert mobile["name"] == "mobile; Accept-Language: de,en;q=0.5"
    assert "Mobile" in dict(mobile["headers"])["User-Agent"]
    assert member == {"name": "Cookie #2", "headers": [["Cookie", "id=s3cret; b=2"]]}
    assert uk == {"name": "uk", "headers": [["X-Country", "GB"], ["X-Money", "GBP"]]}


def test_a_variants_user_agent_stays_whole():
    firefox = "Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0"
    (variant,) = values.to_variants([f"X-Country: DE; User-Agent: {firefox}; Accept-Language: de"])
    assert variant["headers"] == [["X-Country", "DE"], ["User-Agent", firefox], ["Accept-Language", "de"]]


@pytest.mark.parametrize(
    ("own", "asked"),
    [("", "?a=1&b="), ("?x=%2F", "?x=%2F&a=1&b="), ("?a=2", "?a=2&a=1&b="), ("?b&x", "?b&x&a=1"), ("?", "?a=1&b=")],
)
def test_a_query_is_added_once_beside_the_urls_own(own, asked):
    added, start = ["a=1", "b="], "https://a.test/"
    assert with_query(start + own, added) == with_query(start + asked, added) == start + asked
    assert without_query(start + own, added) == without_query(start + asked, added)
    assert with_query(without_query(start + own, added), added) == start + asked


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("https://a.test/x", True),
        ("https://www.a.test/", True),
        ("http://a.test/", False),
        ("https://a.test:8443/", False),
        ("https://cdn.a.test/", False),
        ("https://a.test.other/", False),
    ],
)
def test_headers_go_only_to_the_seeds_sites_and_markers_everywhere(url, told):
    options = WarmOptions(
        homes=("https://a.test/",),
        headers=to_headers(["X-Token: 1", "x-hotcache: no"]),
        variants=values.to_variants(["Cookie: a=1; Accept-Language: de"]),
    )
    sent = headers_for(url, options)
    assert ("X-Token" in sent, "Cookie" in sent) == (told, told)
    assert (sent["X-hotcache"], sent["X-warmcache"], sent["Accept-Language"]) == ("crawler", "crawler", "de")
    assert "x-hotcache" not in sent


LISTS = [
    "https://a.test/\nhttps://a.test/w_1,h_2\n",
    "\ufeff# pages\r\n\r\n  https://a.test/#top  \r\n/w_1,h_2\r\na.test\r\n",
    "url\na.test/\na.test/w_1,h_2",
    'Top pages,Clicks\nhttps://a.test/,10\n"https://a.test/w_1,h_2",3\n',
    "An export\n\nRank;Address;Title\n1;https://a.test/;Home\n2;https://a.test/w_1,h_2;Photo\n",
    'URL,Title\nhttps://a.test/,A tab\tand&nbsp;more\n"https://a.test/w_1,h_2",Photo',
    "https://a.test/\t10\nhttps://a.test/w_1,h_2\t3\n",
    'URL,Title\nhttps://a.test/,"Two\nlines, and https://b.test/"\n"https://a.test/w_1,h_2",Photo\n',
    '"Page\ntitle";Address\r\n"Issue #3\r\n\r\n#more";https://a.test/\r\nPhoto #4;https://a.test/w_1,h_2\r\n',
    '{"status": 200, "url": "https://a.test/"}\n{"url": "https://a.test/w_1,h_2"}\n',
]


@pytest.mark.parametrize("text", LISTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_list_reads_the_same_however_it_was_saved(text, encoding, tmp_path):
    (tmp_path / "urls").write_bytes(text.encode(encoding))
    found = url_list.read(str(tmp_path / "urls"), ["https://a.test/"])
    assert (found.urls, found.note) == (["https://a.test/", "https://a.test/w_1,h_2"], None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no URL"),
        ("/about", "--seed says of which site"),
        ('<?xml version="1.0"?>\n<urlset>', "--sitemap"),
        ("https://a.test/a,10\nhttps://a.test/b,3", "may or may not be part of its URL"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(text, cause, tmp_path):
    (tmp_path / "urls").write_text(text)
    with pytest.raises(InputError, match=cause):
        url_list.read(str(tmp_path / "urls"), [])


def test_a_bad_line_is_told_and_a_header_needs_one_site(tmp_path, caplog):
    caplog.set_level("INFO", "trawl.messages")
    (tmp_path / "urls").write_text("https://a.test/\nftp://a.test/\nhttps://b.test/")
    with pytest.raises(InputError, match="several hosts"):
        sources.to_plan([], [], str(tmp_path / "urls"), WarmOptions(headers=(["X-Token", "1"],)))
    assert "1 line without a URL, such as line 2" in caplog.text
