"""Sites that a visitor gets into: by a cookie, a login, or a redirect of an odd sort. One crawl serves most tests."""

from base64 import b64encode
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.posts.blog import Blog
from tests.sites import inline
from tests.sites.odd_responses import TRUNCATED, chunked
from tests.sites.support import Site, cookies_of, html, in_turn, moved, needs_cookie, with_cookie
from tests.support.web import LoggedWeb
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.jobs.spider import SpiderOptions
from trawl.core.net.credentials import credentials_for, visitor_headers
from trawl.core.store import runs
from trawl.core.store.crawl.cookies import RunCookies
from trawl.demo.loopback import Response
from trawl.operations.orders.seeds import to_seeds_with_logins
from trawl.producer.plans.spider import SpiderPlan
from trawl.values.cookies import ChainCookies
from trawl.workers.jobs.spider import KIND

SECRET = "s3cret"
BASIC = "Basic " + b64encode(f"me:{SECRET}@/é".encode()).decode()
PAGES = [f"/{number}" for number in range(12)]


def with_login(url):
    return url.replace("://", f"://me:{SECRET}@%2Fé@")


def guarded(answer):
    return lambda request: answer(request) if request.headers["Authorization"] == BASIC else Response(401)


def own_cookie(request):
    """Every page, and robots.txt too, redirects to itself until its own value of one cookie comes back."""
    if cookies_of(request).get("seen") == SECRET + request.path:
        return html(*PAGES)
    return with_cookie(moved(request.path, 302), f"seen={SECRET}{request.path}; Path=/")


def build(web):
    def site(name, pages, **more):
        return Site(web, f"{name}.test", pages, **more)

    outside, sso = site("outside", {"/": html()}), site("login.shop", {})
    shop = site("shop", {})
    shop.pages["/"] = needs_cookie("id", html("/in"), moved(sso.url(f"/auth?back={shop.url()}"), 302))
    sso.others = with_cookie(moved(shop.url(), 302), f"id={SECRET}; Domain=shop.test")
    staging = {"/": html("/in", "/out", outside.url()), "/in": html(), "/out": moved(outside.url("/landing"))}
    reloads = with_cookie(html(head="<meta http-equiv=refresh content=0>"), "a=1")
    return SimpleNamespace(
        each=site("each", {}, others=own_cookie),
        bounce=site(
            "bounce",
            {"/": needs_cookie("id", html("/in"), moved("/gate", 302)), "/gate": with_cookie(moved("/"), "id=1")},
        ),
        loop=site("loop", {"/": with_cookie(moved("/b"), "id=1"), "/b": moved("/")}),
        session=site(
            "session",
            {
                "/": with_cookie(html("/in", outside.url()), f"id={SECRET}é"),
                "/in": needs_cookie("id", with_cookie(html("/after"), "id=; Max-Age=0"), Response(403)),
            },
        ),
        reloading=site("reloading", {"/": needs_cookie("a", html("/in"), reloads)}),
        refresh=site("refresh", {"/": replace(html(), headers=[("Refresh", "0; url=/in")])}),
        apex=site("apex", {"/": html(head=f"<meta http-equiv=refresh content='0;{web.url('www.apex.test')}'>")}),
        unended=site(
            "unended",
            {
                "/robots.txt": chunked(b"%x\r\n%b\r\n", body=b"User-agent: *\nDisallow: /no"),
                "/": chunked(b"%x\r\n%b\r\n", body=html("/no", "/short", "/once").body + b"</html>"),
                "/short": TRUNCATED["less than its length"],
                "/once": in_turn(TRUNCATED["half a chunk"], html()),
            },
        ),
        staging=site("staging", {}, others=guarded(lambda request: staging.get(request.path, Response(404)))),
        shop=shop,
    ), outside


@pytest.fixture(scope="module")
def crawl(trawl, tmp_path_factory):
    with LoggedWeb(tmp_path_factory.mktemp("visitor")) as web:
        sites, outside = build(web)
        www = Site(web, "www.apex.test", {"/": html("/in")}, secure=True)
        seeds = [with_login(site.url()) if site is sites.staging else site.url() for site in vars(sites).values()]
        flags = ["--name", "visitor", "--fresh", "--delay", 0, "--check-external", "--header", f"X-Token: {SECRET}"]
        said = trawl("spider", *seeds, *flags, *web.flags).stderr
        yield SimpleNamespace(**vars(sites), outside=outside, www=www, web=web, said=said, all=trawl.export("visitor"))


def statuses(crawl, site):
    return {path: record["status"] for path, record in site.records(crawl.all).items()}


def test_pages_that_redirect_to_themselves_until_their_cookie_comes_back(crawl):
    assert statuses(crawl, crawl.each) == dict.fromkeys(["/", *PAGES], 200)
    assert set(crawl.each.asked.values()) == {2}


def test_a_round_trip_for_a_cookie_is_no_loop(crawl):
    assert statuses(crawl, crawl.bounce) == {"/": 200, "/gate": 301, "/in": 404}
    assert statuses(crawl, crawl.shop) == statuses(crawl, crawl.reloading) == {"/": 200, "/in": 404}
    assert crawl.said.count("in a loop") == 1 and f"{crawl.loop.url()} redirects in a loop" in crawl.said


def test_a_cookie_comes_back_byte_for_byte_until_it_is_deleted(crawl):
    sent = {request.path: request.headers["Cookie"] for request in crawl.session.requests}
    assert (sent["/in"].encode("latin-1").decode(), sent["/after"]) == (f"id={SECRET}é", None)


def test_a_refresh_is_followed_from_a_header_and_to_the_sites_other_name(crawl):
    assert crawl.refresh.asked == crawl.www.asked == {"/": 1, "/in": 1}


def test_a_page_that_breaks_off_is_read_and_marked(crawl):
    marks = {path: (each["outcome"], each["truncated"]) for path, each in crawl.unended.records(crawl.all).items()}
    assert marks == {"/": ("ok", True), "/short": ("ok", True), "/once": ("ok", False), "/next": ("ok", False)}
    assert crawl.unended.asked == {"/": 1, "/short": 2, "/once": 2, "/next": 1}
    assert "breaks off responses" in crawl.said


def test_credentials_go_only_to_the_hosts_that_they_are_for(crawl):
    assert statuses(crawl, crawl.staging) == {"/": 200, "/in": 200, "/out": 301}
    assert {request.host for request in crawl.web.requests if request.headers["Authorization"]} == {"staging.test"}
    untold = {request.host for request in crawl.web.requests if not request.headers["X-Token"]}
    assert untold == {"outside.test", "login.shop.test"}
    assert {request.headers["Cookie"] for request in crawl.outside.requests} == {None}


def test_no_output_shows_a_cookie_or_a_credential(crawl, trawl, app, tmp_path):
    trawl("report", "visitor", "-o", tmp_path / "report.html")
    shown = [crawl.said, str(crawl.all), str(trawl.status("visitor")), (tmp_path / "report.html").read_text()]
    shown += [app.get("/").text, str(list(runs.named(trawl.store, "visitor").collection(trawl.store).find()))]
    assert not any(secret in text for text in shown for secret in (SECRET, BASIC[6:]))


def test_workers_share_cookies_and_undo_none_of_each_others(crawl, trawl):
    run, url = runs.named(trawl.store, "visitor"), crawl.bounce.url()
    one, other = RunCookies(trawl.store, run), RunCookies(trawl.store, run)
    assert ChainCookies(one).header(url) == ChainCookies(other).header(url) == "id=1"
    ChainCookies(one).receive(url, [("Set-Cookie", "$a.b=1"), ("Set-Cookie", "id=; Max-Age=0")])
    ChainCookies(other).receive(url, [("Set-Cookie", "c=2")])
    one.save()
    other.recheck()
    assert ChainCookies(other).header(url) == ChainCookies(RunCookies(trawl.store, run)).header(url) == "$a.b=1; c=2"


def test_a_run_carries_on_with_its_session_and_with_a_login_that_came_late(store, web):
    pages = {"/": with_cookie(html("/in", "/staff"), "id=1"), "/in": needs_cookie("id", html(), Response(403))}
    site = Site(web, "a.test", pages | {"/staff": guarded(lambda _: html())})
    login = {"logins": to_seeds_with_logins([with_login(site.url())]).logins}
    for options, staff in (({"max": 1}, None), ({}, 401), (login, 200)):
        run = inline.crawl(store, SpiderPlan([site.url()], SpiderOptions(**inline.reachable(web, **options))), KIND)
        found = {path: record["status"] for path, record in site.records(run.collection(store).find()).items()}
        assert found == {"/": 200} | ({"/in": 200, "/staff": staff} if staff else {})
    assert site.asked == {"/": 1, "/in": 1, "/staff": 2}


def test_a_blog_behind_a_login_with_long_chains_and_a_page_that_breaks_off(trawl, web, run):
    blog = Blog(web, 3)
    web.add(blog.host, guarded(blog.respond))
    far, refreshed, cut = (Response(200, html().headers, post.page().encode()) for post in blog.posts)
    first, second, third = map(blog.path, blog.posts)
    blog.special |= {first: moved(f"{first}1"), f"{first}20": far, f"{second}new": refreshed}
    blog.special |= {f"{first}{number}": moved(f"{first}{number + 1}") for number in range(1, 20)}
    blog.special[second] = html(head="<meta http-equiv=refresh content='0; url=new'>")
    blog.special[third] = chunked(b"1%x\r\n%b", body=cut.body[: cut.body.rindex(b"orders.")])
    done = trawl("posts", with_login(blog.url), "--name", run, "--delay", 0, "-o", "-", *web.flags)
    posts = sorted(trawl.export(run), key=lambda post: post["url"])
    assert [(post["is_full_text"], "quiet hour" in post["text"]) for post in posts] == [(True, True)] * 2 + [
        (False, True)
    ]
    assert posts[2]["error"] == "the page broke off before its end"
    assert SECRET not in f"{done.stdout}{done.stderr}{posts}{trawl.store.db.feeds.find_one({'url': blog.url})['url']}"


@pytest.mark.parametrize(
    ("typed", "url", "login"),
    [
        ("me:pw@a.test/x@y", "https://a.test/x@y", b"me:pw"),
        (" <HTTP://me%40b.test:p:w@a.test:81>", "http://a.test:81/", b"me@b.test:p:w"),
        ("https://token@a.test", "https://a.test/", b"token:"),
        ("a.test/@me", "https://a.test/@me", None),
    ],
)
def test_a_login_is_taken_out_of_a_seed(typed, url, login):
    seeds = to_seeds_with_logins([typed])
    assert seeds.urls == [url]
    assert credentials_for(url, SiteOptions(logins=seeds.logins)) == (
        {"Authorization": f"Basic {b64encode(login).decode()}"} if login else {}
    )


@pytest.mark.parametrize(
    "typed",
    [
        [f"https://me:{SECRET}#1@a.test/"],
        [f"me:{SECRET}/1@a.test"],
        [f"ftp://me:{SECRET}@a.test"],
        [f"me:{SECRET}@a.test", "you:other@a.test/b"],
    ],
)
def test_a_seed_is_refused_without_showing_its_password(typed):
    with pytest.raises(ValueError, match=r"password|login") as refusal:
        to_seeds_with_logins(typed)
    assert SECRET not in str(refusal.value)


def test_a_login_never_goes_in_the_clear_and_a_given_cookie_stands():
    options = SiteOptions(
        homes=("https://a.test/",), logins=(["https://a.test/", BASIC],), headers=(["cookie", "a=1"],)
    )
    assert visitor_headers("http://a.test/", options, {}, "") == {}
    sent = visitor_headers("https://www.a.test/", options, {}, "a=2; b=3")
    assert sent == {"Authorization": BASIC, "Cookie": "a=1; b=3"}
