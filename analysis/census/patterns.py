"""Regular expressions that a user typed."""

from pymongo.errors import OperationFailure

from analysis.base import Query
from analysis.census.summary.stages import matches
from core.errors import InputError
from core.store.connections import is_outage

MAX_LENGTH = 4000


def check_pattern(query: Query, flag: str, pattern: str) -> str:
    """MongoDB runs the pattern, so MongoDB judges it."""
    try:
        if len(pattern.encode()) > MAX_LENGTH:
            raise InputError(f"{flag} is over the limit of {MAX_LENGTH:,} bytes")
        query.store.db.runs.aggregate([{"$limit": 1}, {"$project": {"found": matches("", pattern)}}]).close()
    except UnicodeError:
        raise InputError(f"{flag} is not valid UTF-8") from None
    except OperationFailure as error:
        if is_outage(error):
            raise
        cause = (error.details or {}).get("errmsg", "").rpartition(": ")[2]
        raise InputError(f"{flag} is not a regular expression: {cause}") from None
    return pattern
