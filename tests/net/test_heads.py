import pytest
from hypothesis import given
from hypothesis import strategies as st

from trawl.core.net.failures import Failure
from trawl.core.net.heads import MAX_HEAD_BYTES, HeadReader

OK = b"HTTP/1.1 200 OK\r\n"


def read(*pieces):
    reader = HeadReader()
    for piece in pieces:
        if head := reader.feed(piece):
            return head
    return reader.close()


def verdict(*pieces):
    try:
        return read(*pieces).to_document()
    except Failure as failure:
        return failure.outcome


@pytest.mark.parametrize(
    ("lines", "headers"),
    [
        (b"a: 1\r\nB: 2\r\nA: 3\r\n", [["a", "1"], ["B", "2"], ["A", "3"]]),
        (b"A: \t padded \t\r\nB:\r\nC:tight\r\n", [["A", "padded"], ["B", ""], ["C", "tight"]]),
        (b"A: one\r\n  two\r\n\tthree\r\nB: 2\r\n", [["A", "one two three"], ["B", "2"]]),
        (b"A: 1\nB: 2\r\nC: 3\n", [["A", "1"], ["B", "2"], ["C", "3"]]),
        (b"A: nul\0and\rreturn\r\nB: 2\r\n", [["A", "nul\0and\rreturn"], ["B", "2"]]),
        (b"Two Words : x\r\n$a.b: y\r\n: z\r\n", [["Two Words ", "x"], ["$a.b", "y"], ["", "z"]]),
        (b"Content-Length: 1\r\nContent-Length: many\r\n", [["Content-Length", "1"], ["Content-Length", "many"]]),
        ("☃: \xa0snow\x85\r\n".encode(), [["☃", "\xa0snow\x85"]]),
        (b"A: caf\xe9\r\nB: caf\xc3\xa9\r\n", [["A", "café"], ["B", "café"]]),
        (b"A: \xed\xa0\x80\r\n", [["A", "\xed\xa0\x80"]]),
        (b"", []),
    ],
)
def test_headers_come_back_as_they_were_sent(lines, headers):
    assert read(OK + lines + b"\r\nBody: no\r\n\r\n").headers == headers


@pytest.mark.parametrize(
    ("start", "status", "reason"),
    [
        (b"\r\n\r\nHTTP/1.1 200 OK", 200, "OK"),
        (b"\xef\xbb\xbfHTTP/1.0 404 Not Found", 404, "Not Found"),
        (b"HTTP/1.1 999", 999, ""),
        (b"http/1.1  418  I'm a teapot ", 418, "I'm a teapot"),
        (b"ICY 200 OK", 200, "OK"),
        (b"HTTP/1.1 101 Switching", 101, "Switching"),
    ],
)
def test_odd_status_lines(start, status, reason):
    head = read(start + b"\r\nA: 1\r\n\r\n")
    assert (head.status, head.reason, head.headers) == (status, reason, [["A", "1"]])


def test_a_line_without_a_colon_is_kept_and_so_is_what_follows():
    head = read(OK + b"A: 1\r\nhello there\r\nB: 2\r\n\r\n")
    assert (head.headers, head.malformed) == ([["A", "1"], ["B", "2"]], ["hello there"])


def test_interim_heads_are_kept_apart():
    head = read(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK + b"A: 1\r\n\r\n")
    assert head.headers == [["A", "1"]]
    assert [(each.status, each.headers) for each in head.interim] == [(100, []), (103, [["Link", "</a>"]])]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (b"SSH-2.0-OpenSSH_9.2\r\n", "not_http"),
        (b"<html>no head at all</html>", "not_http"),
        (b"HTTP/1.1 two hundred\r\n\r\n", "not_http"),
        (b"hi", "not_http"),
        (b"", "reset"),
        (b"HTT", "reset"),
        (OK + b"A: half a val", "reset"),
        (b"HTTP/1.1 100 Continue\r\n\r\n", "reset"),
        (OK + b"A: " + b"x" * MAX_HEAD_BYTES, "too_large"),
        (b"HTTP/1.1 102 Processing\r\n\r\n" * 10_000, "too_large"),
        (b"\r\n" * MAX_HEAD_BYTES, "too_large"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_what_is_no_head(answer, outcome):
    assert verdict(answer) == outcome


def test_the_size_limit_is_on_the_head_alone():
    value = b"x" * (MAX_HEAD_BYTES - len(OK) - len(b"A: \r\n\r\n"))
    assert read(OK + b"A: " + value + b"\r\n\r\n" + b"body" * 1000).headers == [["A", value.decode()]]
    assert verdict(OK + b"A: x" + value + b"\r\n\r\n") == "too_large"


def test_a_head_that_only_lacks_its_blank_line_counts():
    head = read(OK + b"A: 1\r\n")
    assert (head.headers, head.unterminated) == ([["A", "1"]], True)


@given(st.binary(min_size=1).filter(lambda value: not set(value) & set(b"\r\n") and value == value.strip(b" \t")))
def test_the_original_bytes_can_be_recovered(value):
    assert read(OK + b"A: " + value + b"\r\n\r\n").original("a") == [value]


FRAGMENTS = [OK, b"HTTP/1.1 100 Go\r\n", b"\r\n", b"\n", b"\r", b"A: 1", b" fold", b":", b"\0", b"\xe9", b"\xc3\xa9"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map(b"".join), st.booleans())
def test_the_size_of_the_packets_makes_no_difference(tail, well_begun):
    answer = OK * well_begun + tail
    assert verdict(*(answer[at : at + 1] for at in range(len(answer)))) == verdict(answer)
