"""Fits a message that was written for the terminal to a page."""

import re
from collections.abc import Iterable

from trawl.analysis.masking import mask

WHERE = "only the records that match"  # the label of the field that stands for --where
_FLAG = re.compile(r"(?<![\w'\"-])--([a-z][\w-]*)(?: [A-Z]{2,}\b)?")
_COMMANDS = {
    re.compile(r"`trawl analyze \S+ audit`"): "The Audit tab",
    re.compile(r"`trawl analyze \S+`"): "The Analyses tab",
    re.compile(r"`trawl status` lists the runs"): "It may have been deleted",
}


def label_of(field: str) -> str:
    return WHERE if field == "where" else re.sub("[-_]", " ", field)


def advice(message: object, fields: Iterable[str] = ()) -> str:
    """The message, masked, with the page's own `fields` and tabs in the place of flags and commands.

    A flag that is no field stays: it is one of the job, and not of this page.
    """
    labels = {field: f"“{label_of(field)}”" for field in fields}
    text = _FLAG.sub(lambda flag: labels.get(flag[1], flag[0]), mask(str(message)))
    for command, words in _COMMANDS.items():
        text = command.sub(words, text)
    return text
