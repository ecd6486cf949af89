"""Compares two records of one site."""

import re
from collections.abc import Iterator

from analysis import masking
from analysis.census import fingerprinting, grading
from analysis.census.changes import connection, policies
from analysis.census.changes.heads import Heads
from analysis.census.fingerprinting import Technology
from analysis.changes import NEUTRAL, WORSE, Change, Gaps, answer_change, direction_of, has_verdict, is_turned_away
from core.store.connections import Document

_NUMBERS = re.compile(r"\d{1,9}").findall


def compare(before: Document, after: Document, gaps: Gaps) -> list[Change]:
    if not (has_verdict(before) and has_verdict(after)):
        gaps["no_verdict"] += 1
        return []
    before, after = _marked(before), _marked(after)
    found = [change] if (change := answer_change(before, after)) else []
    if before["outcome"] != "ok" or after["outcome"] != "ok":
        return found
    found += connection.changes(before, after)
    if not (is_turned_away(before) or is_turned_away(after)) and (moved := connection.redirect_change(before, after)):
        found.append(moved)
    if _page_class(before) is None or _page_class(before) != _page_class(after):
        gaps["other_page"] += 1
        return found
    heads = Heads(before, after)
    gaps["unrecorded"] += bool(heads.unrecorded())
    found += [*policies.changes(heads), *heads.cookie_changes()]
    old, new = heads.like_for_like()
    grades = grading.grade(old), grading.grade(new)
    found += list(policies.moved_tests(*grades, found))
    found += _grade_changes(*grades)
    was, now = ({each.name: each for each in fingerprinting.load().detect(record)} for record in (old, new))
    found += _technology_changes(was, now)
    if connection.host_of(before) == connection.host_of(after):  # or they are another site's headers
        found += _header_changes(heads, told=_showing_versions(was, now))
    return found


def _marked(record: Document) -> Document:
    """A block page that only its title gives away is a bot wall too."""
    return record | {"challenged": True} if grading.why_not_graded(record) == "bot-wall" else record


def _page_class(record: Document) -> int | None:
    """Two answers' headers are comparable if these are equal: an error page's say nothing of the site's own."""
    status = record.get("status") or 0
    return None if is_turned_away(record) or status >= 500 else status if status >= 400 else status // 100


def _grade_changes(before: grading.Grade, after: grading.Grade) -> Iterator[Change]:
    if before.letter != after.letter and before.score is not None and after.score is not None:
        detail = f"from {before.score} to {after.score} points"
        yield Change("grade", direction_of(before.score, after.score), before.letter, after.letter, detail=detail)


def _technology_changes(was: dict[str, Technology], now: dict[str, Technology]) -> Iterator[Change]:
    for name in sorted(was.keys() | now.keys()):
        old, new = was.get(name), now.get(name)
        if old and new:
            if old.version != new.version:
                is_older = old.version and new.version and _is_older(new.version, old.version)
                yield Change("version", WORSE if is_older else NEUTRAL, old.version, new.version, name)
        elif (only := old or new) and any(map(_is_news, only.evidence)):
            before, after = (each and f"{name} {each.version or ''}".strip() for each in (old, new))
            yield Change("technology", NEUTRAL, before, after, name, f"by {', '.join(only.evidence)}")


def _is_news(evidence: str) -> bool:
    """What another technology implies, or a policy shows, is told with that."""
    return not evidence.startswith("implied") and evidence.removeprefix("header ") not in policies.JUDGES


def _is_older(version: str, other: str) -> bool:
    """`8` is not older than `8.2`: it only says less."""
    numbers = zip(map(int, _NUMBERS(version)), map(int, _NUMBERS(other)), strict=False)
    return next((one < two for one, two in numbers if one != two), False)


def _showing_versions(was: dict[str, Technology], now: dict[str, Technology]) -> set[str]:
    """The headers whose change is told as that of a version."""
    moved = (now[name] for name in was.keys() & now.keys() if was[name].version != now[name].version)
    return {each.removeprefix("header ") for technology in moved for each in technology.evidence}


def _header_changes(heads: Heads, told: set[str]) -> Iterator[Change]:
    for name in heads.differing:
        old, new = heads.old.get(name), heads.new.get(name)
        if name not in policies.JUDGES and name != "location" and not (name in told and old and new):
            before, after = (masking.mask(", ".join(lines), name) if lines else None for lines in (old, new))
            yield Change("header", NEUTRAL, before, after, masking.mask_name(name))
