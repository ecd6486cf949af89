"""Reads a user's text file as lines, whatever its packing, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Any, cast

from core.errors import InputError
from core.text import printable

STDIN = "-"
MAX_LINE_LENGTH = 64 * 1024
_BLOCK = 256 * 1024
_MAX_LAYERS = 3
_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_PACKINGS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SPREADSHEET = "a spreadsheet or an office document; save it as CSV"
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": _SPREADSHEET,
    b"\x28\xb5\x2f\xfd": "packed with zstd; pipe it in, as in `zstdcat FILE | trawl ... -`",
    b"%PDF": "a PDF, not text",
    b"{\\rtf": "rich text; save it as plain text",
}
_AS_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
_NOT_UTF8 = re.compile("[\udc80-\udcff]").search
_CONTROLS = bytes([*range(9), *range(14, 26), *range(28, 32)])


def label(path: str) -> str:
    return "standard input" if path == STDIN else printable(path)


def line_blocks(path: str, on_guess: Callable[[], None] = lambda: None) -> Iterator[list[str]]:
    """The file's lines without their ends, in lists of whatever has arrived. Raises InputError.

    Bytes that are not UTF-8 are read as Windows-1252, and `on_guess` is told.
    """
    number, rest = 0, ""
    try:
        with ExitStack() as stack:
            # Not sys.stdin: its buffer is locked while a slow pipe is awaited.
            file = stack.enter_context(open(0 if path == STDIN else path, "rb", closefd=path != STDIN))
            for text in _decoded(_unpacked(file, stack)):
                if not text.isascii() and _NOT_UTF8(text):
                    on_guess()
                    text = text.translate(_AS_WINDOWS_1252)
                *lines, rest = (rest + text).split("\n")
                _check_lengths([*lines, rest], number)
                number += len(lines)
                if lines:
                    yield lines
        if rest := rest.rstrip("\x1a"):  # DOS ends a file with Ctrl-Z
            yield [rest]
    except EOFError:
        raise InputError(f"{label(path)} is cut off: it ends early, after line {number:,}; fetch it again") from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{label(path)} is a cut-off or damaged archive ({error}); fetch it again") from None
    except OSError as error:
        raise InputError(f"cannot read {label(path)}: {error.strerror or error}") from None
    except _Unreadable as error:
        raise InputError(f"{label(path)} {error}") from None


def entries(path: str) -> Iterator[tuple[int, str]]:
    """The numbered lines of a small typed file, without blank lines and `#` comments."""
    lines = (line for block in line_blocks(path) for line in block)
    for number, line in enumerate(lines, 1):
        text = f" {line}".replace("\t#", " #").partition(" #")[0].strip()
        if text.strip(",; "):
            yield number, text


class _Unreadable(Exception):
    """Completes a sentence that begins with the file's name."""


class _Rewound(io.RawIOBase):
    """A stream whose first bytes have been looked at. It never waits for more than has arrived."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self.start = stream.read(8)
        self._unread = self.start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._stream.read1(len(buffer))
        self._unread = data[len(buffer) :]
        data = data[: len(buffer)]
        buffer[: len(data)] = data
        return len(data)


def _unpacked(file: io.BufferedIOBase, stack: ExitStack) -> Iterator[bytes]:
    for layer in range(_MAX_LAYERS):
        stream = _Rewound(file)
        if stream.start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            file = _zip_member(file if layer == 0 and file.seekable() else _spooled(stream, stack), stack)
        elif opener := next((opener for magic, opener in _PACKINGS.items() if stream.start.startswith(magic)), None):
            file = stack.enter_context(opener(io.BufferedReader(stream)))
        else:
            yield (stream.read(_BLOCK) or b"") + (stream.read(_BLOCK) or b"")
            yield from iter(lambda: stream.read(_BLOCK), b"")  # noqa: B023
            return
    raise _Unreadable(f"is packed {_MAX_LAYERS} times or more")


def _spooled(stream: _Rewound, stack: ExitStack) -> io.BufferedIOBase:
    """A zip's index is at its end."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def _zip_member(file: io.BufferedIOBase, stack: ExitStack) -> io.BufferedIOBase:
    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
    except zipfile.BadZipFile:
        raise zipfile.BadZipFile("the zip's index is missing") from None
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise _Unreadable(f"is {_SPREADSHEET}")
    paths = {each.filename: PurePosixPath(each.filename.lower()) for each in archive.infolist() if not each.is_dir()}
    names = [name for name, path in paths.items() if not path.name.startswith((".", "readme", "licen"))]
    names = [name for name in names if paths[name].suffix in (".csv", ".tsv", ".txt")] or names
    if len(names) != 1:
        found = f"several files ({printable(', '.join(names[:5]))}); unpack the one you mean" if names else "no list"
        raise _Unreadable(f"holds {found}")
    try:
        return cast(io.BufferedIOBase, stack.enter_context(archive.open(names[0])))
    except (RuntimeError, NotImplementedError):
        raise _Unreadable("is encrypted, or packed in a way that Python cannot read; unpack it first") from None


def _decoded(blocks: Iterator[bytes]) -> Iterator[str]:
    """Line ends become \\n."""
    first = next(blocks)
    encoding = _encoding(first)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    yield decoder.decode(first)
    yield from map(decoder.decode, blocks)
    yield decoder.decode(b"", final=True)


def _encoding(start: bytes) -> str:
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise _Unreadable(f"is {what}")
    for bom, encoding in _BOMS.items():
        if start.startswith(bom):
            return encoding
    sample = start[:4096]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 3 and min(even, odd) < len(sample) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    if controls > 2 + len(sample) / 50:
        raise _Unreadable("is a binary file, not text")
    return "utf-8-sig"


def _check_lengths(lines: list[str], before: int) -> None:
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        number = before + next(place for place, line in enumerate(lines, 1) if len(line) > MAX_LINE_LENGTH)
        raise _Unreadable(f"has a line over the limit of {MAX_LINE_LENGTH // 1024} KiB: line {number:,}")
