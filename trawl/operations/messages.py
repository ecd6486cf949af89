"""Messages for a person. They are logged, so only the command line prints them. Data never goes through here."""

import logging
import shlex

from trawl.analysis.masking import mask
from trawl.core.text import printable

LINE_EVERY = 10.0  # seconds between the messages of something that goes on
LOG = logging.getLogger("trawl.messages")
logging.getLogger("trawl").addHandler(logging.NullHandler())  # or Python would print warnings by itself


def say(message: str = "") -> None:
    """Tell the user something."""
    LOG.info(printable(mask(message)))


def command(*words: str) -> str:
    """A command to suggest, ready to be pasted."""
    return shlex.join(["trawl", *words])
