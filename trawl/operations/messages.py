"""Messages for a person. They are logged, so only the command line prints them. Data never goes through here."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trawl.analysis.masking import mask
from trawl.core.text import printable

LINE_EVERY = 10.0  # seconds between the messages of something that goes on
LOG = logging.getLogger("trawl.messages")
logging.getLogger("trawl").addHandler(logging.NullHandler())  # or Python would print warnings by itself
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def say(message: str = "") -> None:
    """Tell the user something."""
    line = printable(mask(message))
    if (lines := _collected.get()) is None:
        LOG.info(line)
    else:
        lines.append(line)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Gather what this thread says in the block, for a user who is not at the terminal."""
    lines: list[str] = []
    token = _collected.set(lines)
    try:
        yield lines
    finally:
        _collected.reset(token)


def command(*words: str) -> str:
    """A command to suggest, ready to be pasted."""
    return shlex.join(["trawl", *words])
