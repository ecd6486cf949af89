"""Regular expressions that a user typed. MongoDB runs them, so MongoDB judges them."""

from collections.abc import Iterator
from contextlib import contextmanager

from pymongo.errors import ExecutionTimeout, OperationFailure

from trawl.analysis.base import Query
from trawl.analysis.census.counting import matches
from trawl.core.errors import InputError
from trawl.core.store.connections import Document, is_outage

MAX_LENGTH = 4000
_TOO_COSTLY = (
    "the pattern is too costly, and was stopped. "
    "Avoid a repeat within a repeat, such as (a+)+, and several .* in a row; or narrow the query with other terms"
)


class TooCostlyError(InputError):
    """A pattern was stopped."""


def fault_of(query: Query, pattern: str) -> str | None:
    """Why this is no pattern, if it is none."""
    try:
        if len(pattern.encode()) > MAX_LENGTH:
            return f"is over the limit of {MAX_LENGTH:,} bytes"
        query.store.db.runs.aggregate([{"$limit": 1}, {"$project": {"found": matches("", pattern)}}]).close()
    except UnicodeError:
        return "is not valid UTF-8"
    except OperationFailure as error:
        if is_outage(error):
            raise
        return f"is not a regular expression: {(error.details or {}).get('errmsg', '').rpartition(': ')[2]}"
    return None


def check_pattern(query: Query, flag: str, pattern: str) -> str:
    if fault := fault_of(query, pattern):
        raise InputError(f"{flag} {fault}")
    return pattern


@contextmanager
def within_limit(seconds: float | None) -> Iterator[Document]:
    """The options of an aggregation that limit its time, if any is given. Stopping it is the user's error.

    Where PCRE gives up on one value, `$regexMatch` fails. `$regex` would take that value for a mismatch, in silence.
    """
    if seconds is None:
        yield {}
        return
    try:
        yield {"maxTimeMS": round(seconds * 1000)}
    except OperationFailure as error:
        if isinstance(error, ExecutionTimeout) or "regular expression" in str(error):
            raise TooCostlyError(_TOO_COSTLY) from None
        raise


def has_pattern(part: object) -> bool:
    """Whether a filter has a `$regexMatch`, and so needs a limit."""
    if isinstance(part, dict):
        return "$regexMatch" in part or any(map(has_pattern, part.values()))
    return isinstance(part, list) and any(map(has_pattern, part))
