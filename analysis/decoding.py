"""Undoes the encodings that text arrives in: base64, hex, ROT13, escapes, mojibake and their like."""

import base64
import codecs
import html
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from itertools import islice, product
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from trawl.analysis import lexicon

MAX_LENGTH = 4096  # characters; a longer text is not decoded
MAX_STEPS = 3
MAX_SPELLINGS = 64  # of base64 that has lost its case
CIPHERS = ("ROT13", "reversed")  # any text can be read through these, so a result proves nothing by itself
_ESCAPE = re.compile(
    r"(?:%[0-9A-Fa-f]{2})+|(?:\\x[0-9A-Fa-f]{2})+|(?:\\u[0-9A-Fa-f]{4})+|\\U000[0-9A-Fa-f]{5}|\\u\{[0-9A-Fa-f]{1,5}\}"
    r"|&#?\w{2,8};|=\?[\w-]{1,20}\?[BbQq]\?[^?\s]*\?="
)
_HAS_ESCAPE = re.compile(r"[%\\&]|=\?").search
_IS_FORM_FIELD = re.compile(r"[A-Za-z][a-z%0-9A-F]*(?:\+[\w%.-]+){2,}").fullmatch
_PLAIN_LETTERS = re.compile(rb"[A-Za-z ,.'!?-]+").fullmatch
_ROT13 = str.maketrans({letter: codecs.encode(letter, "rot13") for letter in map(chr, range(128))})


class Decoded(NamedTuple):
    text: str
    steps: tuple[str, ...]  # the outermost encoding first


def _base64(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def _base32(text: str) -> bytes:
    text = text.rstrip("=")
    return base64.b32decode(text + "=" * (-len(text) % 8), casefold=True)


def _hex(text: str) -> bytes:
    return bytes.fromhex(re.sub(r"0x|[ :,-]", "", text))


def _binary(text: str) -> bytes:
    return bytes(int(bits, 2) for bits in re.findall("[01]{7,8}", text))


def _decimal(text: str) -> bytes:
    return bytes(map(int, re.findall(r"\d+", text)))


def _morse(text: str) -> bytes:
    letters = lexicon.table("messages")["morse"]
    words = re.split(r"\s*[/|]\s*|\s{2,}", text)
    return " ".join("".join(letters[sign] for sign in word.split()) for word in words).encode()


def _ascii85(text: str) -> bytes:
    return base64.a85decode(text, adobe=True)


# Each code: its name, the shape of a text in it, and how to read one.
_CODES: list[tuple[str, str, Callable[[str], bytes]]] = [
    ("binary", r"(?:[01]{8} ?){4,}|(?:[01]{7,8} ){3,}[01]{7,8}", _binary),
    ("hex", r"(?:(?:0x)?[0-9A-Fa-f]{2}[ :,-]{0,2}){4,}", _hex),
    ("decimal", r"(?:\d{2,3}[ ,]{1,2}){4,}\d{2,3}", _decimal),
    ("base32", r"(?:[E-P][A-Z2-7]{7,}|[e-p][a-z2-7]{7,})=*", _base32),
    ("base64", r"[A-Za-z0-9+/_-]{6,}={0,2}", _base64),
    ("Morse", r"[.-]{1,6} [ ./|-]{6,}", _morse),
    ("Ascii85", r"<~[!-z]+~>", _ascii85),
]
_READERS = [(name, re.compile(shape).fullmatch, read) for name, shape, read in _CODES]
_IS_CODE = re.compile("|".join(shape for _, shape, _ in _CODES)).fullmatch


def decodings(text: str, steps: tuple[str, ...] = ()) -> Iterator[Decoded]:
    """Every printable text that this one could stand for, through up to MAX_STEPS encodings."""
    if len(steps) < MAX_STEPS and len(text) <= MAX_LENGTH:
        for step, plain in _one_step(text, steps[-1] if steps else ""):
            found = Decoded(plain, (*steps, step))
            yield found
            yield from decodings(*found)


def _one_step(text: str, last: str) -> Iterator[tuple[str, str]]:
    for name, has_shape, read in _READERS if _IS_CODE(text) else ():
        if has_shape(text):
            try:
                plain = " ".join(read(text).decode().split())
            except (ValueError, KeyError):
                continue
            if plain.replace("\u200d", "").isprintable():  # that one joins emoji
                yield name, plain
    if (plain := unescape(text)) != text:
        yield "escapes", plain
    if "+" in text and _IS_FORM_FIELD(text):
        yield "escapes", unquote_plus(text)
    # Each cipher undoes itself, and their order makes no difference.
    if last not in CIPHERS:
        yield "ROT13", text.translate(_ROT13)
    if last != "reversed":
        yield "reversed", text[::-1]


def unescape(text: str) -> str:
    """The text without the escapes of URLs, HTML, string literals and mail headers."""
    return _ESCAPE.sub(_unescape, text) if _HAS_ESCAPE(text) else text


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "=":
        with suppress(ValueError, LookupError, HeaderParseError):
            return str(make_header(decode_header(escape))).encode(errors="replace").decode()
        return escape
    if escape[0] == "%" or escape[1] == "x":
        return unquote(escape.replace("\\x", "%"))
    if escape[1] == "U" or escape[2] == "{":
        return html.unescape(f"&#x{escape[2:].strip('{}')};")
    return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")


def repair(text: str) -> str:
    """The text without mojibake: UTF-8 that was read in another encoding, once or more."""
    if text.isascii():
        return text
    from ftfy import fix_encoding

    return fix_encoding(text[:MAX_LENGTH]) + text[MAX_LENGTH:]


def caseless_base64(text: str) -> Iterator[Decoded]:
    """The plain words that base64 may have stood for before it was put in lower case, as header names are."""
    choices = []
    for start in range(0, len(text), 4):
        spellings = product(*({letter, letter.upper()} for letter in text[start : start + 4]))
        try:
            pieces = sorted(filter(_PLAIN_LETTERS, (_base64("".join(each)) for each in spellings)), reverse=True)
        except ValueError:
            return
        if not pieces:
            return
        choices.append([piece for piece in pieces if piece[1:] == piece[1:].lower()] or pieces)
    for chosen in islice(product(*choices), MAX_SPELLINGS):
        yield Decoded(b"".join(chosen).decode(), ("base64",))
