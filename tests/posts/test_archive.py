"""Patience with the Wayback Machine."""

import secrets
import time
from collections import Counter

from tests.posts.blog import HTML, Archive, Blog, Post
from tests.support.machine import eventually
from trawl.core.entries import site_of
from trawl.core.store import runs
from trawl.core.store.crawl.politeness import PolitenessLimiter, SiteSlot
from trawl.demo.loopback import Response


def pause_at(store, site):
    return PolitenessLimiter(store).take(SiteSlot(site, "test", 0), 1)[0]


def end_pause(store, site):
    store.redis.hdel(f"trawl:site:{site}", "free", "backed_until", "heir", "heir_until")


def test_a_busy_archive_is_waited_for_and_nothing_is_given_up(trawl, web, run):
    blog, lost, host = Blog(web, count=1), Post("p9", "2012-01-01"), f"a{secrets.token_hex(4)}.test"
    archive, asked = Archive(web, host), Counter()
    archive.keep("20140101000000", blog.link(lost), Response(200, HTML, lost.page().encode()))

    def respond(request):
        if "matchType=prefix" in request.path:
            asked["index"] += 1
            if asked["index"] <= 4:
                return Response((429, 429, 504, 504)[asked["index"] - 1])
            time.sleep(2.2)  # longer than --timeout
        return archive.respond(request)

    web.add(host, respond)
    flags = ("--name", run, "--delay", 0, "--timeout", 2, "--per-host", 1, "-o", "-", "--wayback-url", archive.url)
    process, site = trawl.start("posts", blog.url, *flags, *web.flags), site_of(f"{archive.url}/")
    for count, least in ((1, 30), (2, 61)):
        eventually(lambda: pause_at(trawl.store, site) > least)  # noqa: B023
        assert asked["index"] == count
        feed = runs.named(trawl.store, run).details["feed"]
        assert trawl.store.db.posts.count_documents({"feed": feed, "shown": True}) == 1, "the live blog is read first"
        end_pause(trawl.store, site)
    assert process.wait() == 0
    assert {each["url"] for each in trawl.export(run) if each["is_full_text"]} == {*blog.links, blog.link(lost)}
    assert (asked["index"], runs.named(trawl.store, run).warnings) == (5, [])


def test_the_pause_doubles_once_for_each_round_up_to_a_limit(store):
    limiter, site, pauses = PolitenessLimiter(store), secrets.token_hex(4), []
    for is_forgiven in (False, False, False, True, False):
        for _ in range(3):
            limiter.back_off(site, 600, 2000)
        limiter.forgive(site)  # by a request that was under way
        pauses.append(round(pause_at(store, site), -2))
        end_pause(store, site)
        if is_forgiven:
            limiter.forgive(site)
    assert pauses == [600, 1200, 2000, 2000, 600]
