"""Helpers for what arrives in pieces."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar, cast

T = TypeVar("T")
_END = object()
Read = Callable[[int], bytes]  # gives up to that many bytes, and none at the end


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Cut a stream into lists, as `itertools.batched` does from Python 3.12 on."""
    source = iter(items)
    while piece := list(islice(source, size)):
        yield piece


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items. A thread fetches each while the one before is in use, which pays if that use needs no Python."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, _END)
        while (item := coming.result()) is not _END:
            coming = thread.submit(next, items, _END)
            yield cast(T, item)


class ReadFile(io.BufferedIOBase):
    """A function that reads, as a file for an unpacker. `check` is called before each read, and may raise."""

    def __init__(self, read: Read, check: Callable[[], None]) -> None:
        self._read, self._check = read, check
        self.ended = False

    def read1(self, size: int = -1) -> bytes:
        self._check()
        data = self._read(size)
        self.ended = not data
        return data

    def read(self, size: int | None = -1) -> bytes:
        data = self.read1(size or 0)
        while size and len(data) < min(size, 2) and not self.ended:  # gzip reads its magic number only once
            data += self.read1(size - len(data))
        return data
