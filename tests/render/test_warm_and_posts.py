import json
from itertools import pairwise

from tests.render import app
from tests.render.app import document
from tests.sites.support import Site
from tests.warm.conftest import nginx  # noqa: F401

VARY = ("Vary", "Accept, Accept-Encoding, Accept-Language, Origin, Sec-Fetch-Dest, Sec-CH-UA-Mobile")


def test_after_warming_a_single_page_app_another_chromium_gets_only_hits(trawl, browser, run, web, nginx, page):  # noqa: F811
    files = app.files(VARY)
    site = Site(web, "127.0.0.1", files)
    flags = ["--render", "--assets", "--max", 0, "--delay", 0, "--min-hit-rate", 1]
    done = trawl("warm", "--seed", nginx, "--name", run, *flags)
    assert f"before: hit rate 0.0% (miss {len(files)})" in done.stderr and "Passed: the hit rate is 100" in done.stderr
    kinds = {record["url"].removeprefix(nginx): record["kind"] for record in trawl.export(run)}
    assert [kinds[path] for path in ("/", "/chunks/posts.js", "/img/tides.svg")] == ["page", "script", "image"]

    answers = []
    page.on("response", answers.append)
    for route in app.ROUTES:
        page.goto(nginx + route)
        page.wait_for_function("document.querySelector('h1') && [...document.images].every((image) => image.complete)")
    assert {answer.url.removeprefix(nginx) for answer in answers} == files.keys()
    assert {answer.headers["x-cache-status"] for answer in answers} == {"HIT"}
    assert {site.asked[path] for path in files} == {1}


def test_posts_hints_at_a_shell_and_then_reads_it_in_a_browser_at_the_given_pace(trawl, browser, run, web):
    listed = "".join(f"<url><loc>{web.url('spa-blog.test', f'/posts/{name}')}</loc></url>" for name in app.POSTS)
    shell = document(app.SHELL.replace("</div>", "</div><p>Loading, please wait"), ("ETag", '"the same for all"'))
    pages = app.files() | dict.fromkeys(app.ROUTES, shell) | {"/sitemap.xml": document(f"<urlset>{listed}</urlset>")}
    site = Site(web, "spa-blog.test", pages, secure=True)
    command = ["posts", site.url(), "--name", run, "-o", "-", *web.flags]
    plain = trawl(*command, "--delay", 0)
    assert plain.stderr.count("--render runs scripts, and would find more on") == 1

    web.requests.clear()
    rendered = trawl(*command, "--delay", 60, "--render")
    assert "empty shell" not in rendered.stderr
    assert {post["title"] for post in json.loads(rendered.stdout)} == {"How tides work", "Why winds blow"}
    assert {post["text"].strip() for post in trawl.export(run)} == {post["text"].strip() for post in app.POSTS.values()}
    assert site.asked["/api/tides.json"] and min(b.at - a.at for a, b in pairwise(site.requests)) >= 0.06
