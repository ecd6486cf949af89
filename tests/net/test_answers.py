from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from trawl.core.net.challenges import DEFAULT_PAUSE, is_challenge, requested_pause


@pytest.mark.parametrize(
    ("status", "header", "wall"),
    [
        (403, ("CF-Mitigated", "challenge"), True),
        (403, ("x-vercel-mitigated", "deny"), True),
        (202, ("x-amzn-waf-action", "challenge"), True),
        (405, ("x-amzn-waf-action", "captcha"), True),
        (200, ("x-amzn-waf-action", "challenge"), False),
        (403, ("Server", "cloudflare"), False),
    ],
)
def test_a_bot_wall_is_known_by_its_vendors_signal(status, header, wall):
    assert is_challenge(status, [header]) is wall


@pytest.mark.parametrize(
    ("status", "retry_after", "pause"),
    [
        (429, None, DEFAULT_PAUSE),
        (429, "7", 7),
        (503, "soon", DEFAULT_PAUSE),
        (503, "Wed, 21 Oct 2015 07:28:00 GMT", 0),
        (503, None, None),
        (200, "7", None),
    ],
)
def test_requested_pause(status, retry_after, pause):
    assert requested_pause(status, retry_after) == pause


def test_a_pause_until_a_date():
    assert 3000 < requested_pause(503, format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)) <= 3600
