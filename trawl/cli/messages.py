"""Messages for the person at the terminal. Data goes to standard output, and never through here."""

import shlex
import sys
from contextlib import suppress

from trawl.analysis.masking import mask
from trawl.core.text import printable


def say(message: str = "") -> None:
    with suppress(OSError):  # a closed terminal must not stop the clean-up that follows
        print(printable(mask(message)), file=sys.stderr, flush=True)


def command(*words: str) -> str:
    """A command to suggest, ready to be pasted."""
    return shlex.join(["trawl", *words])
