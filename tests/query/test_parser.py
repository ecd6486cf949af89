import random

import pytest

from trawl.analysis.base import Query
from trawl.analysis.query import common
from trawl.analysis.query.parser import MAX_LENGTH, QueryError, parse, quote
from trawl.analysis.query.terms import compile_query


def read(text):
    return [("-" * each.negated + each.name, *(value.text for value in each.values)) for each in parse(text)]


def compiled(text):
    return compile_query(text, common.TERMS, Query(None, None)).filter


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("  ", []),
        ("Status:404,5xx\t-url:/a", [("status", "404", "5xx"), ("-url", "/a")]),
        ('title:"a, b",c -"x y"', [("title", "a, b", "c"), ("-", "x y")]),
        ('header:server="a b"c', [("header", "server=a bc")]),
        ("title:“a b” county's", [("title", "a b"), ("", "county's")]),
        (r'header:x~"\d+ \"a\"" header:y~\d{2,4}', [("header", r'x~\d+ "a"'), ("header", r"y~\d{2,4}")]),
        ('https://a.example/b "a:b" url:http://a:1', [("", "https://a.example/b"), ("", "a:b"), ("url", "http://a:1")]),
        ("url:a and url:b AND c", [("url", "a"), ("url", "b"), ("", "c")]),
        ('this or that "OR" url:a', [("", "this"), ("", "or"), ("", "that"), ("", "OR"), ("url", "a")]),
    ],
)
def test_a_query_is_read_as_it_is_typed(text, clauses):
    assert read(text) == clauses


@pytest.mark.parametrize(
    ("text", "place", "reason"),
    [
        ('url:a title:"b', 12, "never closed"),
        ("status: 404", 7, "missing after ':'"),
        ("status:404, 500", 11, "missing after ','"),
        ("url:a - url:b", 7, "missing after '-'"),
        ('url:""', 4, "missing"),
        ("url:a -stauts:404", 7, "Did you mean 'status:'"),
        ("status:404,4x", 11, "not a status"),
        ("outcome:late", 8, "timeout"),
        ("url:a or url:b", 6, "write a,b"),
        ("NOT a", 0, "put - before"),
        ("word", 0, "url:WORD"),
        ("url:a\udcff", 5, "not UTF-8"),
        ("url:" + "a" * MAX_LENGTH, MAX_LENGTH, "limit of 4,000"),
        ("url:a" + ",a" * 200, 404, "limit of 200"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_query_is_refused_with_its_place_and_the_known_terms(text, place, reason):
    with pytest.raises(QueryError) as caught:
        compiled(text)
    assert caught.value.place == place
    first, _, caret, known = str(caught.value).split("\n")
    assert reason in first and f"character {place + 1}" in first
    assert caret.endswith("^") and "status: outcome: url: title:" in known


def test_any_text_can_be_quoted_and_any_text_is_read_or_refused():
    draw = random.Random(1)
    for _ in range(3000):
        text = "".join(draw.choices('ab \\\\"",:-=~“”\'/{}1\n$', k=draw.randint(1, 8)))
        assert read(f"url:{quote(text)} title:x") == [("url", text), ("title", "x")]
        try:
            parse(text)
        except QueryError as error:
            assert 0 <= error.place <= len(text)


def test_text_never_becomes_an_operator():
    assert compiled('url:"{$ne: .*}" -outcome:DNS-error') == {
        "$and": [{"url": {"$regex": r"\{\$ne:\ \.\*\}", "$options": "i"}}, {"$nor": [{"outcome": "dns_error"}]}]
    }
