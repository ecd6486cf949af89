"""Which cookies are kept, and where they go."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trawl.values.cookies import MAX_COOKIES, ChainCookies, CookieJar, attributes_of, name_and_value, value_spans

SHOP = "https://www.shop.co.uk"
PAST, LONG_PAST = "Thu, 01 Jan 2015 00:00:00 GMT", "Wed, 01 Jan 2014 00:00:00 GMT"
# The lines that SHOP/a/b sets, a URL, and what is sent there.
CASES = [
    (["k=1"], f"{SHOP}/a/c", "k=1"),
    (["k=1"], f"{SHOP}/a?x", "k=1"),
    (["k=1"], f"{SHOP}/ab", ""),
    (["k=1; Path=nonsense"], f"{SHOP}/", ""),
    (["k=1; Path=/a/"], f"{SHOP}/a", ""),
    (["k=1; Path=/", "k=2", "j=3; path=/"], f"{SHOP}/a/", "k=2; k=1; j=3"),
    (["k=1", "j=2", "k=3"], f"{SHOP}/a/", "j=2; k=3"),
    (["k=1"], "http://www.shop.co.uk/a/", "k=1"),
    (["k=1; Secure"], "http://www.shop.co.uk/a/", ""),
    (["k=1"], "https://sub.www.shop.co.uk/a/", ""),
    (["k=1; Domain=www.shop.co.uk"], "https://sub.www.shop.co.uk/a/", "k=1"),
    (["k=1; Domain=.SHOP.co.uk"], "https://shop.co.uk/a/", "k=1"),
    (["k=1; Domain=shop.co.uk"], "https://myshop.co.uk/a/", ""),
    (["k=1; Domain=co.uk", "j=1; Domain=uk", "i=1; Domain=hop.co.uk"], f"{SHOP}/a/", ""),
    (["k=1; Domain=other.co.uk"], "https://other.co.uk/a/", ""),
    (["k=1", "k=; Max-Age=0", "j=1", "j=1; max-age=-1"], f"{SHOP}/a/", ""),
    (["k=1", f"k=1; Expires={PAST}", "j=1; expires=Thu, 01-Jan-70 00:00:01 GMT"], f"{SHOP}/a/", ""),
    (["k=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "j=1; Expires=Thu Jan 1 00:00:00 2015"], f"{SHOP}/a/", ""),
    ([f"k=1; Expires={PAST}; Max-Age=60", "j=1; Expires=soon; Max-Age=x"], f"{SHOP}/a/", "k=1; j=1"),
    ([f"k=1; Max-Age={'9' * 400}", "j=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT"], f"{SHOP}/a/", "k=1; j=1"),
    (['k="a b",c', "j = {x=[1]} ", "bare", "e="], f"{SHOP}/a/", 'k="a b",c; j={x=[1]}; bare; e='),
    (["k=1; SameSite=None", "j=1; SameSite=None; Secure", "i=1; SameSite=Strict"], f"{SHOP}/a/", "j=1; i=1"),
    (["__Secure-k=1", "__Host-j=1; Secure", "__Host-i=1; Secure; Path=/"], f"{SHOP}/a/", "__Host-i=1"),
    ([f"k={'x' * 4096}", "j=a\x01b", "=", ""], f"{SHOP}/a/", ""),
]


def sent(source, lines, target, *others):
    cookies = ChainCookies()
    cookies.receive(source, [*others, *(("Set-Cookie", line) for line in lines)])
    return cookies.header(target)


@pytest.mark.parametrize(("lines", "url", "header"), CASES, ids=range(len(CASES)))
def test_the_rules_of_domain_path_security_and_expiry(lines, url, header):
    assert sent(f"{SHOP}/a/b", lines, url) == header


@pytest.mark.parametrize(
    ("source", "line", "target", "header"),
    [
        ("http://a.test/", "k=1; Secure", "https://a.test/", ""),
        ("http://localhost:8000/", "k=1; Secure", "http://localhost:9000/", "k=1"),
        ("http://localhost/", "k=1; Domain=localhost", "http://localhost/", "k=1"),
        ("http://127.0.0.1/", "k=1; Domain=127.0.0.1", "http://127.0.0.1/", "k=1"),
        ("http://127.0.0.1/", "k=1; Domain=0.0.1", "http://127.0.0.1/", ""),
        ("https://me.github.io/", "k=1; Domain=github.io", "https://you.github.io/", ""),
        ("https://github.io/", "k=1; Domain=github.io", "https://you.github.io/", ""),
        ("https://github.io/", "k=1; Domain=github.io", "https://github.io/", "k=1"),
    ],
)
def test_hosts_of_a_special_sort(source, line, target, header):
    assert sent(source, [line], target) == header


def test_expiry_is_measured_by_the_servers_own_clock():
    assert sent(f"{SHOP}/", [f"k=1; Expires={PAST}"], f"{SHOP}/", ("Date", LONG_PAST)) == "k=1"


def test_a_cookie_for_every_page_does_not_push_out_the_session():
    jar = CookieJar()
    lines = ["session=1; HttpOnly", *(f"seen{number}=1" for number in range(2 * MAX_COOKIES))]
    ChainCookies(jar).receive(f"{SHOP}/", [("Set-Cookie", line) for line in lines])
    names = {cookie.name for cookie in jar.for_url(f"{SHOP}/")}
    assert len(names) == MAX_COOKIES and {"session", f"seen{2 * MAX_COOKIES - 1}"} <= names


def test_a_chain_gets_back_its_own_cookie_whatever_others_are_given():
    jar, url = CookieJar(), f"{SHOP}/"
    first, second = ChainCookies(jar), ChainCookies(jar)
    first.receive(url, [("Set-Cookie", "page=1")])
    second.receive(url, [("Set-Cookie", "page=2"), ("Set-Cookie", "all=1")])
    assert (first.header(url), ChainCookies(jar).header(url)) == ("page=1; all=1", "page=2; all=1")


def test_a_line_is_taken_apart_as_in_a_browser():
    line = f" Id = a=b ;SECURE; httponly x; Path=/A; samesite = Lax ; path=/B ; domain={'x' * 1025}; Other=1"
    assert (name_and_value(line), name_and_value(" alone ; a=b")) == (("Id", "a=b"), ("", "alone"))
    assert attributes_of(line) == {"secure": "", "path": "/B", "samesite": "Lax"}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text('ab=;"', max_size=12))
def test_all_of_the_value_that_a_browser_takes_is_to_be_masked(line):
    value = name_and_value(line)[1]
    assert not value or any(line[start:end].startswith(value) for start, end in value_spans(line))
