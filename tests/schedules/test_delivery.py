"""A digest reaches each service in a form that it takes."""

import base64
import html
import re
from dataclasses import asdict
from datetime import timedelta

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.telegram import NotifyTelegram

from tests.schedules.test_tending import Nightly
from tests.support.inboxes import Webhook
from trawl.core.store.schedules import records
from trawl.core.store.schedules.records import Digest

LAST_LINE = "All of it: trawl changes nightly"


@pytest.fixture
def nightly(store, tmp_path):
    return Nightly(store, tmp_path)


def queue_digest(store, body):
    digest = Digest(str(len(body)), "Trawl nightly: 40 changes (40 worse)", body, "warning", store.now(), store.now())
    store.db.schedules.update_one({}, {"$push": {"outbox": asdict(digest)}})


def rows(count, value="timeout"):
    lines = [f"worse: shop-{number}.example.com: outcome: ok → {value * 12}" for number in range(count)]
    return "\n".join([*lines, "", "2 sites were not compared", LAST_LINE])


@pytest.mark.parametrize("value", ["timeout", "🦦 & 🦦"])
def test_a_digest_is_fitted_to_each_service(store, nightly, monkeypatch, value):
    with Webhook() as discord, Webhook() as telegram, Webhook() as hook:
        monkeypatch.setattr(NotifyDiscord, "notify_url", discord.origin)
        monkeypatch.setattr(NotifyTelegram, "notify_url", f"{telegram.origin}/bot")
        nightly.add(notify=[f"discord://{'1' * 18}/{'a' * 64}", "tgram://123456789:abcdefg/1234?image=no", hook.url])
        queue_digest(store, rows(40, value))
        nightly.tend()
    [to_discord], [to_telegram], [posted] = discord.received, telegram.received, hook.received
    plain = html.unescape(re.sub(r"<[^>]*>", "", to_telegram["text"])).replace("\xa0", " ")
    for text, limit in ((to_discord["content"], 2000), (plain, 4096)):
        assert limit / 3 < len(text.encode("utf-16-le")) / 2 <= limit
        assert "40 worse" in text and "shop-0." in text and "cut short" in text and "not compared" in text
        assert text.endswith(LAST_LINE)
    assert posted["message"] == rows(40, value)


def test_a_refused_digest_is_not_sent_again_and_holds_up_no_other(store, nightly):
    with Webhook() as hook:
        hook.limit = 2000
        nightly.add(notify=[hook.url])
        queue_digest(store, rows(40))
        queue_digest(store, rows(1))
        nightly.tend()
    assert [each["message"] for each in hook.received] == [rows(1)]
    [refused] = records.named(store, "nightly").outbox
    assert refused.retry_at > store.now() + timedelta(days=2)
    assert "it answered 413" in nightly.status.warnings[0]


def test_a_digest_that_never_arrives_is_given_up_after_some_days(store, nightly):
    with Webhook() as hook:
        hook.status = 404
        nightly.add(notify=[hook.url])
        queue_digest(store, rows(1))
        nightly.tend()
        assert records.named(store, "nightly").outbox[0].retry_at < store.now() + timedelta(minutes=1)
        nightly.backdate("outbox.0.created_at")
        nightly.backdate("outbox.0.retry_at")
        nightly.tend()
    assert (len(hook.paths), records.named(store, "nightly").outbox) == (2, [])


def test_a_webhook_gets_its_url_as_typed(store, nightly):
    paths = ["/hook?a=1;b=2", "/a%2525b/%2f?sig=%2525%2b+x", "/x/../y//z/?flag&a=1&a=2&list[]=%7e", "/hook?"]
    with Webhook() as hook:
        with_login = hook.origin.replace("://", "://me:p%40ss@") + "/é"
        nightly.add(notify=[*(hook.origin + path for path in paths), with_login])
        queue_digest(store, rows(1))
        nightly.tend()
    assert hook.paths == [*paths, "/%C3%A9"]
    assert hook.logins == [*[None] * 4, f"Basic {base64.b64encode(b'me:p@ss').decode()}"]
