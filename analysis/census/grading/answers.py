"""Tells a site's own successful answer from a bot wall, an error page or no answer."""

from analysis import lexicon
from core.store.connections import Document

_BLOCK_PAGE = lexicon.pattern("policies.block_page_titles").match


def why_not_graded(record: Document) -> str | None:
    """One of the keys of `not_graded` in grades.toml, or None for a site's own successful answer."""
    if record.get("outcome") != "ok":
        return "no-answer"
    if record.get("challenged") or ((title := record.get("title")) and _BLOCK_PAGE(title)):
        return "bot-wall"
    status = record.get("status") or 0
    if 200 <= status < 300:
        return None
    return "redirect" if 300 <= status < 400 else "error-status"
