"""Encoded messages, mojibake, and error texts that are no jokes."""

import base64
import codecs
import random
from itertools import product
from urllib.parse import quote

import pytest

from tests.analyses.seeding import AWS, GITHUB
from trawl.analysis import language, masking
from trawl.analysis.census.eggs import signals
from trawl.analysis.census.summary.lines import read

ENCODINGS = {
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64 for URLs": lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "base32": lambda text: base64.b32encode(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
    "spaced hex": lambda text: text.encode().hex(" ").upper(),
    "binary": lambda text: " ".join(f"{byte:08b}" for byte in text.encode()),
    "decimal": lambda text: ",".join(map(str, text.encode())),
    "Ascii85": lambda text: base64.a85encode(text.encode(), adobe=True).decode(),
    "ROT13": lambda text: codecs.encode(text, "rot13"),
    "reversed": lambda text: text[::-1],
    "percent": lambda text: quote(text, safe=""),
}
b64, rot13, in_hex = (ENCODINGS[name] for name in ("base64", "ROT13", "hex"))


@pytest.mark.parametrize("text", ["We are hiring! https://otter.test/jobs", "The cake is a lie"])
@pytest.mark.parametrize("name", ["x-note", "x-secret", "x-api-key"])
def test_every_encoding_and_every_pair_is_undone(name, text):
    for inner, outer in product(ENCODINGS, [None, *ENCODINGS]):
        value = ENCODINGS.get(outer, str)(ENCODINGS[inner](text))
        sent, spelt = read(name, value)
        assert (sent.value, spelt.value) == (value, text), (inner, outer)
        assert not masking.secrets_in(value, name)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("x-a", f"decode me: {b64('you found the hidden otter')}", "decode me: you found the hidden otter"),
        ("set-cookie", f"a={b64('have a biscuit, you earned it')}; Secure", "a=have a biscuit, you earned it; Secure"),
        ("x-secret", b64("https://otter.test/careers"), "https://otter.test/careers"),
        ("x-secret", rot13("https://otter.test/careers"), "https://otter.test/careers"),
        ("x-secret", rot13("come-and-work-with-us-today"), "come-and-work-with-us-today"),
        ("x-a", b64("привет всем кто это читает"), "привет всем кто это читает"),
        ("x-a", b64("🍕🍕"), "🍕🍕"),
        ("x-a", b64("'; DROP TABLE x;--"), "'; DROP TABLE x;--"),
        ("x-a", ".... . .-.. .-.. --- / --- - - . .-.", "hello otter"),
        ("x-a", f"=?UTF-8?B?{b64('hello, dear otter')}?=", "hello, dear otter"),
        ("x-a", "un café pour vous".encode().decode("cp1252"), "un café pour vous"),
    ],
)
def test_other_places_and_forms(name, value, said):
    assert read(name, value)[1].value == said


@pytest.mark.parametrize("name", [f"x-{encode('we are hiring')}" for encode in (in_hex, ENCODINGS["base64 for URLs"])])
def test_a_name_is_decoded(name):
    assert read(name.lower(), "1")[1].name == "we-are-hiring"
    assert read(rot13("x-hiring"), "1")[1].name == "hiring"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x-secret", "correct horse battery staple"),
        ("x-secret", "admin:hunter2"),
        ("x-secret", "the password is swordfish"),
        ("x-secret", "Please use 9f86d081884c7d65 to get in"),
        ("x-secret", f"We are hiring! {AWS}"),
        ("x-jwt-secret", "This is my super secret, change me"),
        ("x-api-key", "the otter and the goat"),
        ("x-db-password", "The cake is a lie"),
        ("authorization", "The cake is a lie"),
        ("set-cookie", "user=bob and pin=1234"),
        ("x-note", f"We are hiring! {GITHUB}"),
        ("x-note", "postgres://admin:wet-paint@db.test/shop"),
    ],
)
@pytest.mark.parametrize("encode", [b64, in_hex, lambda text: b64(rot13(text)), lambda text: b64(in_hex(text))])
def test_decoding_never_unmasks_a_secret(name, text, encode):
    value = "a=" * (name == "set-cookie") + encode(text).rstrip("=")
    for line in read(name, value):
        assert line.value.removeprefix("a=") == masking.MASK


def test_a_secret_in_a_cipher_is_masked_in_both_forms():
    sent, spelt = read("x-note", rot13(f"We are hiring, so come and bring your friends along with {AWS}"))
    assert sent.value == masking.MASK
    assert spelt.value.endswith(f"AKIA{masking.MASK}")


def test_what_is_not_encoded_is_left_alone():
    for value in ("fr-fr,fr", "live, no-store", "nginx", "/a%20b%20and%20more", b64('{"country":"France","id":4}')):
        assert not read("x-a", value)[1].encoding, value


def test_random_keys_stay_masked_and_say_nothing():
    chance = random.Random(1)
    for size, encode in product([8, 12, 16, 32] * 100, [bytes.hex, lambda key: base64.b64encode(key).decode()]):
        key = encode(chance.randbytes(size))
        assert not read("x-id", key)[1].encoding
        assert read("x-secret", f"{key}1")[1].value == masking.MASK


@pytest.mark.parametrize("through", ["sloppy-windows-1252", "latin-1", "sloppy-windows-1251", "macroman", "cp437"])
def test_every_emoji_survives_mojibake(through):
    import ftfy.bad_codecs  # noqa: F401

    for picture in map(chr, [*range(0x2600, 0x27BF, 3), *range(0x1F400, 0x1F650, 3)]):
        garbled = picture.encode().decode(through)
        assert language.pictures(garbled) == language.pictures(f"made with {garbled} here") == [picture]


def test_mojibake_twice_or_escaped():
    once = "🍕".encode().decode("latin-1")
    for text in (once.encode().decode("latin-1"), quote(once), "\\xf0\\x9f\\x8d\\x95", "&#x1F355;", "\\U0001F355"):
        assert language.pictures(text) == ["🍕"], text


ERRORS = """\
X-Message: upstream connect error or disconnect/reset before headers. reset reason: connection failure
X-Message: The proxy server received an invalid response from an upstream server.
X-Info: The server is temporarily unable to service your request. Please try again later.
X-Info: Sorry, something went wrong. We are working on it and we'll get it fixed as soon as we can.
X-Note: You don't have permission to access this resource
X-Note: no healthy upstream
X-Squid-Error: ERR_ACCESS_DENIED 0
X-Kong-Failure: UPSTREAM_TIMEOUT
X-Note: I could not connect to the upstream server, it failed to respond
X-Detail: Back-end server is at capacity
X-Detail: Object reference not set to an instance of an object.
X-Detail: An existing connection was forcibly closed by the remote host
X-Detail: The page you are looking for is temporarily unavailable
X-Debug: Cannot read properties of undefined (reading 'map')
X-Debug: undefined method `name' for nil:NilClass
X-Proxy: We could not reach the origin, please contact your administrator
X-Squid-Error: the requested URL could not be retrieved
X-Error: Your browser sent a request that this server could not understand.
X-Error-Message: Nobody is listening on that port
X-Reason: your address has been seen too often
X-Amzn-Errormessage: The security token included in the request is expired
Warning: 110 edge/1.2 "Response is stale"
Proxy-Status: edge; error=http_protocol_error; details="The other side hung up before it had finished"
Server: The gateway did not receive a timely response
""".splitlines()
JOKES = [
    "X-Error: the hamsters are on strike",
    "X-Status: out of coffee, send biscuits",
    "X-Note: Error: too many kittens in the basket",
    "X-Note: Failure is always an option, said the goat",
    "X-Note: Why are you reading my headers?",
    "X-Note: I'm sorry Dave, I'm afraid I can't do that",
    "X-Note: You should not be reading my headers",
    "X-Note: No hamsters were harmed by this server",
    "X-Note: I must be human, or why else would the robots reject me?",
    "X-Reason: because we love you",
]


@pytest.mark.parametrize("header", ERRORS + JOKES)
def test_an_error_message_is_no_egg_but_a_joke_about_one_is(header):
    name, _, value = header.partition(": ")
    points = sum(points for points, _ in signals(name.lower(), value))
    assert points >= 2 if header in JOKES else points == 0
