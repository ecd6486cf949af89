"""Tells a site's own successful answer from another site's, a bot wall, an error page or no answer."""

from trawl.analysis import lexicon
from trawl.analysis.census import listed
from trawl.core.store.connections import Document

_BLOCK_PAGE = lexicon.pattern("policies.block_page_titles").match


def is_bot_wall(record: Document) -> bool:
    return bool(record.get("challenged") or _BLOCK_PAGE(record.get("title") or ""))


def why_not_graded(record: Document) -> str | None:
    """One of the keys of `not_graded` in grades.toml, or None for a site's own successful answer."""
    if record.get("outcome") != "ok":
        return "no-answer"
    if listed.is_offsite(record):
        return "offsite"
    if is_bot_wall(record):
        return "bot-wall"
    status = record.get("status") or 0
    if 200 <= status < 300:
        return None
    return "redirect" if 300 <= status < 400 else "error-status"
