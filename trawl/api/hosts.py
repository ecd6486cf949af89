"""`trawl.head`."""

from collections.abc import Iterable, Iterator
from typing import Any

from trawl.analysis.census import fingerprinting
from trawl.analysis.census.details import details
from trawl.analysis.census.records import complete
from trawl.api.results import as_json
from trawl.core.records.census import DetailedCensusRecord
from trawl.operations import heads


def head(hosts: str | Iterable[str], **options: Any) -> Iterator[DetailedCensusRecord]:
    """Ask hosts for their headers, and yield each one's record as it answers. It needs no server.

    A record is as `trawl head --json` gives it, and a keyword is one of that command's flags. One host given as a text
    may be private; those of a list need `allow_private=True` for that. The list is read in a thread of its own.
    """
    asked = heads.prepare(hosts, options)
    rules = fingerprinting.load(*asked.fingerprints)
    return (as_json({**complete(record), **details(record, rules)}) for [record] in heads.ask(asked))
