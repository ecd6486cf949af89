import pytest
from hypothesis import given
from hypothesis import strategies as st

from trawl.values.names import registrable_domain, to_domain, to_domains


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("  Example.TEST. ", "example.test"),
        ("HTTPS://user:pw@Example.test:8443/a?b#c", "example.test"),
        ("example.test/path", "example.test"),
        ("*.example.test", "example.test"),
        ("Bücher.test", "xn--bcher-kva.test"),
        ("faß.test", "xn--fa-hia.test"),
        ("例え。テスト", "xn--r8jz45g.xn--zckzah"),
        ("a_b.test", "a_b.test"),
        ("a" * 63 + ".test", "a" * 63 + ".test"),
        ("192.0.2.7", "192.0.2.7"),
        ("http://[2001:DB8:0::1]/", "[2001:db8::1]"),
    ],
)
def test_what_people_write(text, domain):
    assert to_domain(text) == domain


@pytest.mark.parametrize(
    "text",
    [
        "",
        "word",
        "a..test",
        "a" * 64 + ".test",
        "a." * 126 + "test",
        "not a.test",
        "me@a.test",
        "1.5",
        "a.test\r\nX: 1",
    ],
)
def test_what_is_no_domain(text):
    assert to_domain(text) is None


@given(st.text(st.sampled_from("aZ9.-_:/@[] ü。\u202e\0\ud800%"), max_size=16))
def test_a_domain_is_plain_ascii_and_stays_itself(text):
    if domain := to_domain(text + ".test"):
        assert set(domain) <= set("abcdefghijklmnopqrstuvwxyz0123456789.-_[]:")
        assert to_domain(domain) == domain


NEARLY_CLEAN = st.sampled_from(["a.test", "a." * 126 + "test", "a" * 64 + ".test"])


@given(st.lists(st.text("a1.-_A \n", max_size=7) | NEARLY_CLEAN))
def test_many_at_once_read_as_each_alone(texts):
    assert to_domains(texts) == list(map(to_domain, texts))


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("a.b.example.co.uk", "example.co.uk"),
        ("www.someone.github.io", "someone.github.io"),
        ("feeds.blog.test", "blog.test"),
        ("localhost", "localhost"),
        ("192.0.2.7", "192.0.2.7"),
    ],
)
def test_the_registrable_domain(host, domain):
    assert registrable_domain(host) == domain
