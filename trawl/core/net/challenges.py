"""What a response says about the request: a bot wall, or a plea to come back later."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# A header that a vendor sets on its challenge page: the values and statuses that mark it, or None for any.
_WALLS: dict[str, tuple[frozenset[str] | None, frozenset[int] | None]] = {
    "cf-mitigated": (None, None),  # Cloudflare
    "x-amzn-waf-action": (frozenset({"challenge", "captcha"}), frozenset({202, 405})),  # AWS WAF
    "x-vercel-mitigated": (None, None),  # Vercel: a challenge, or a plain denial
    "sg-captcha": (frozenset({"challenge"}), None),  # SiteGround
    "x-dd-b": (None, frozenset({401, 403})),  # DataDome
    "x-kpsdk-ct": (None, frozenset({429})),  # Kasada
}
WALL_HEADERS = frozenset(_WALLS)
DEFAULT_PAUSE = 2.0


def is_challenge(status: int, headers: Iterable[Sequence[str]]) -> bool:
    for name, value in headers:
        if wall := _WALLS.get(name.lower()):
            values, statuses = wall
            if (values is None or value.lower() in values) and (statuses is None or status in statuses):
                return True
    return False


def requested_pause(status: int, retry_after: str | None) -> float | None:
    """Seconds to wait before asking again; None if the response does not invite that."""
    if status != 429 and not (status == 503 and retry_after):
        return None
    text = (retry_after or "").strip()
    if text.isascii() and text.isdigit():
        return float(text[:12])
    try:
        when = parsedate_to_datetime(text)
        return max(0.0, (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return DEFAULT_PAUSE
