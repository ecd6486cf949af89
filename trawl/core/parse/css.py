"""Finds what a style sheet pulls in, by the tokens of CSS Syntax Level 3.

It is one pass that keeps no tokens: a parser's tree takes a hundred times the memory of the sheet.
"""

import re
from collections.abc import Iterator
from email.message import Message
from typing import NamedTuple

from tinycss2.bytes import decode_stylesheet_bytes

_ESCAPE = r"\\(?:[0-9a-fA-F]{1,6}[ \t\n]?|[^\n])"
_TOKEN = re.compile(
    rf"""(?P<name>[@\#]?(?:[-\w\x80-\U0010ffff]+|{_ESCAPE})++)(?P<call>\(?)
    | (?P<string>"(?:[^"\\\n]+|{_ESCAPE}|\\\n)*+|'(?:[^'\\\n]+|{_ESCAPE}|\\\n)*+)(?P<end>.?)
    | (?P<comment>/\*.*?(?:\*/|\Z))
    | <!-- | [^ \t\n]""",
    re.VERBOSE | re.DOTALL | re.ASCII,
).search
_QUOTE_FOLLOWS = re.compile(r"""[ \t\n]*+["']""").match
_BARE_URL = re.compile(rf"""[ \t\n]*+((?:[^\x00-\x20\x7f"'()\\]+|{_ESCAPE})*+(?:\\\Z)?)[ \t\n]*+(?:\)|\Z)""").match
_BAD_URL = re.compile(r"(?:[^)\\]+|\\.?)*+\)?", re.DOTALL).match
_ESCAPES = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|\n|(.)|(\Z))").sub
_TAKE_STRINGS = ("url", "image-set", "-webkit-image-set")
_CLOSERS = {"(": ord(")"), "[": ord("]"), "{": ord("}")}
_TAKES_STRINGS = 0x80  # marks a closer on the stack


class CssReference(NamedTuple):
    text: str
    imported: bool  # by @import, and so itself a style sheet


def decode(body: bytes, content_type: str) -> str:
    """A style sheet's text, as a browser reads it."""
    headers = Message()
    headers["Content-Type"] = content_type
    return str(decode_stylesheet_bytes(body, headers.get_content_charset())[0])


def references(css: str) -> Iterator[CssReference]:
    """Each `url()`, `@import` and string of an `image-set()`, as written but for escapes."""
    css = css.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n").replace("\0", "\ufffd")
    closers = bytearray(1)
    at, rule = 0, ""  # the at-keyword that the next token directly follows
    while token := _TOKEN(css, at):
        at = token.end()
        if token["comment"]:
            continue
        name = _unescaped(token["name"] or "").lower()
        if token["string"]:
            if token["end"] != "\n" and (rule == "@import" or closers[-1] & _TAKES_STRINGS) and rule != "@namespace":
                yield CssReference(_unescaped(token["string"][1:]), rule == "@import")
        elif token["call"] and name == "url" and not _QUOTE_FOLLOWS(css, at):
            bare = _BARE_URL(css, at)
            at = (bare or _BAD_URL(css, at) or token).end()
            if bare and rule != "@namespace":
                yield CssReference(_unescaped(bare[1]), rule == "@import")
        elif token["call"]:
            closers.append(_CLOSERS["("] | (_TAKES_STRINGS if name in _TAKE_STRINGS else 0))
            if name == "url":
                continue
        elif name and rule == "@namespace" and name[0] != "@":  # its prefix
            continue
        elif token[0] in _CLOSERS:
            closers.append(_CLOSERS[token[0]])
        elif token[0] == chr(closers[-1] & ~_TAKES_STRINGS):
            closers.pop()
        rule = name if token[0].startswith("@") and not token["call"] else ""


def _unescaped(text: str) -> str:
    return _ESCAPES(_character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return (escape[2] or "") if escape[3] is None else "\ufffd"
    code = int(escape[1], 16)
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"
