"""Sends a file while it is being written."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import BinaryIO
from urllib.parse import quote

from flask import Response

from trawl.analysis.masking import mask
from trawl.web.context import context

CHUNK = 2**16
_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
}


def download(write: Callable[[BinaryIO], object], title: str, suffix: str) -> Response:
    """`write` runs outside the request."""
    with ExitStack() as stack:
        if public := context().public:
            stack.enter_context(public.limits.downloading())
        content_type = _TYPES.get(suffix, "application/octet-stream")
        response = Response(_streamed(write, stack), content_type=content_type, headers=attachment(title, suffix))
        response.call_on_close(stack.pop_all().close)
        return response


def attachment(title: str, suffix: str) -> dict[str, str]:
    stem = re.sub(r"[^\w.-]+", "-", mask(title)[:100]).strip("-")
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem)}.{suffix}"}


def _streamed(write: Callable[[BinaryIO], object], stack: ExitStack) -> Iterator[bytes]:
    """What `write` writes, by way of a pipe, so that it waits for a slow reader and ends when the stack is closed.

    An error before the first byte is raised here. A later one breaks the connection, so the file cannot pass as whole.
    """
    source, sink = os.pipe()
    reader = stack.enter_context(open(source, "rb", buffering=0))  # noqa: SIM115
    errors: list[Exception] = []

    def work() -> None:
        with suppress(BrokenPipeError), open(sink, "wb", buffering=CHUNK) as stream:
            try:
                write(stream)
            except Exception as error:
                errors.append(error)

    def read() -> bytes:
        chunk = reader.read(CHUNK)
        if not chunk and errors:
            raise errors[0]
        return chunk

    threading.Thread(target=work, daemon=True).start()
    return chain([read()], iter(read, b""))
