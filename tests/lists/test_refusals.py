import gzip
import random

import pytest

from tests.lists.test_formats import zipped
from trawl.core.errors import InputError
from trawl.producer.inputs import blog_list, domain_list, table, url_list
from trawl.producer.inputs.domain_list import DomainList, read_exclusions

LONG = "".join(f"site{number}.test\n" for number in range(5000)).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no domain .* it is empty"),
        (b"Rank,Domain\n", "no domain"),
        (b"some words\n" * 20_000, "no domain .* first 10,000 lines"),
        (random.Random(1).randbytes(5000), "binary"),
        (gzip.compress(LONG)[:-50], "cut off"),
        (gzip.compress(LONG)[:-8] + bytes(8), "damaged"),
        (zipped(a=LONG)[:-50], "cut-off"),
        (zipped(**{"a.csv": LONG, "b.csv": LONG}), r"several files \(a.csv, b.csv\)"),
        (zipped(**{"[Content_Types].xml": ""}), "save it as CSV"),
        (LONG + b"x" * 70_000 + b"\n", "64 KiB: line 5,001"),
        (gzip.compress(b"x" * 5_000_000), "64 KiB: line 1"),
        (b"<!DOCTYPE html>\n<p>\nhttps://lists.test/\n", "a web page"),
        (b"version https://lfs.test/spec/v1\noid sha256:4d7a\nsize 12345\n", "no domain"),
        (b"domain,subdomain\na.test,x.a.test\na.test,y.a.test\n", "'domain' .* 'subdomain' .*--column"),
        (b"from,to\na.test,b.test\n", "'from' .* and column 'to' .*--column"),
        (b"a.test,b.test\nc.test,d.test\n", "column 1 .* and column 2 .*--column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_that_cannot_be_read_whole_names_the_cause(tmp_path, content, cause):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(DomainList(str(tmp_path / "list")))


def test_a_missing_file_a_folder_and_a_missing_column(tmp_path):
    (tmp_path / "list").write_text("rank,domain\n1,a.test\n")
    for path, column, cause in [
        ("nowhere", None, "No such file"),
        ("", None, "directory"),
        ("list", "x", "rank, domain"),
    ]:
        with pytest.raises(InputError, match=cause):
            list(DomainList(str(tmp_path / path), column=column))


def test_the_limit_on_rows(tmp_path, monkeypatch):
    (tmp_path / "list").write_bytes(b"domain\n" + LONG)
    monkeypatch.setattr(domain_list, "MAX_ROWS", 5000)
    assert sum(len(each.domains) for each in DomainList(str(tmp_path / "list"))) == 5000
    monkeypatch.setattr(domain_list, "MAX_ROWS", 4999)
    with pytest.raises(InputError, match="more than 4,999 rows"):
        list(DomainList(str(tmp_path / "list")))


def test_an_exclusion_file_as_people_save_it(tmp_path):
    text = (
        'Domain\r\n# asked in March\r\n"A.test",\r\n\r\nhttps://b.test/x  # by mail\r\n192.0.2.0/24; 2001:db8::/32\r\n'
    )
    (tmp_path / "file").write_text(text, "utf-16", newline="")
    assert read_exclusions(str(tmp_path / "file")) == ("a.test", "b.test", "192.0.2.0/24", "2001:db8::/32")


def test_an_exclusion_is_never_skipped(tmp_path):
    (tmp_path / "file").write_text("a.test\n192.0.2.0/42\n")
    with pytest.raises(InputError, match=r"line 2: '192\.0\.2\.0/42'"):
        read_exclusions(str(tmp_path / "file"))


@pytest.mark.parametrize(
    "text",
    ['Reason,Domain\n"asked twice,\nby mail #4",a.test\nlegal,b.test\n', "host;network\na.test;b.test\n"],
)
def test_an_exclusion_file_may_be_a_table(tmp_path, text):
    (tmp_path / "file").write_text(text)
    assert read_exclusions(str(tmp_path / "file")) == ("a.test", "b.test")


@pytest.mark.parametrize(
    "read", [lambda path: list(DomainList(path)), read_exclusions, lambda path: url_list.read(path, [])]
)
def test_500_million_empty_lines_are_refused_without_reading_them(tmp_path, read):
    (tmp_path / "list").write_bytes(gzip.compress(b"a.test\nb.test\n") + gzip.compress(b"\n" * 1_000_000) * 500)
    with pytest.raises(InputError, match="more than 1,100,000 lines in a row without"):
        read(str(tmp_path / "list"))


def test_the_limit_on_lines_without_a_domain_is_on_lines_in_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_GAP", 100)
    (tmp_path / "list").write_bytes((b"a.test\n" + b"word\n" * 100) * 3)
    assert [each.domains for each in DomainList(str(tmp_path / "list"))] == [["a.test"]]
    (tmp_path / "list").write_bytes(b"a.test\n" + b"word\n" * 101)
    with pytest.raises(InputError, match="100 lines in a row without a domain"):
        list(DomainList(str(tmp_path / "list")))


@pytest.mark.parametrize(
    ("read", "start", "line", "limit"),
    [
        (blog_list.read, b"", b"a\n", "200,000 lines"),
        (blog_list.read, b"", b"a.test\n", "200,000 lines"),
        (blog_list.read, b"<opml>", b"<outline>", "limit of 16"),
        (blog_list.read, b"a.test\n", b"\n", "200,000 lines"),
        (read_exclusions, b"", b"a.test " * 100 + b"\n", "100,000 entries"),
        (read_exclusions, b"", b"#" * 1000 + b"\n", "16 MiB"),
        (lambda path: url_list.read(path, []), b"https://a.test/\n", b"a\n", "100,000 lines without a URL"),
    ],
    ids=range(7),
)
def test_a_list_that_is_held_in_memory_is_refused_at_its_limit_and_not_read_to_its_end(
    tmp_path, read, start, line, limit
):
    megabyte = gzip.compress(line * (2**20 // len(line)))
    (tmp_path / "list").write_bytes(gzip.compress(start) + megabyte * 20 + b"damaged")
    with pytest.raises(InputError, match=limit):
        read(str(tmp_path / "list"))
