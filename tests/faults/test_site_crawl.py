"""A site crawl in which workers die, a page is poison, or the network goes."""

import sys
import threading

import psutil
import pytest

from tests.posts.blog import HTML, Blog
from tests.sites.support import Site, html, tree
from tests.support.machine import ROOT, eventually
from trawl.core.store import runs, status
from trawl.core.store.queue import dead_letters
from trawl.demo.loopback import Response

pytestmark = pytest.mark.fault
FAULTY = [sys.executable, str(ROOT / "tests/sites/faulty_worker.py")]


def standing(machine, run):
    return status.of_run(machine.store, runs.named(machine.store, run))


def graph(machine, run):
    return {each["url"]: (each["status"], each["depth"], each["links"]) for each in machine.export(run)}


def test_with_a_worker_killed_halfway_and_redis_emptied_the_graph_is_the_same(tenant, web):
    site = Site(web, "a.test", tree(40))
    workers = [tenant.start("worker", "sites") for _ in range(3)]
    tenant.start("retry-worker")
    tenant("spider", site.url(), "--name", "calm", "--delay", 0, "--workers", 0, *web.flags)

    reached, killed = threading.Event(), threading.Event()
    whole = site.pages["/20"]
    site.pages["/20"] = lambda _: (reached.set(), killed.wait(60), whole)[-1]
    command = tenant.start("spider", site.url(), "--name", "rough", "--delay", 20, "--workers", 0, *web.flags)
    assert reached.wait(90)
    for worker in workers:
        if psutil.Process(worker.pid).children():
            worker.kill()
    tenant.store.redis.flushdb()
    killed.set()
    assert command.wait(200) == 0
    assert site.asked["/20"] == 3
    assert graph(tenant, "rough") == graph(tenant, "calm")
    assert (standing(tenant, "rough").outcomes, standing(tenant, "rough").dead_letters) == ({"ok": 40}, 0)


@pytest.mark.parametrize(("fault", "cause"), [("crash", "signal 9"), ("raise", "choked"), ("swell", "0.3 GiB")])
def test_a_page_that_fails_its_job_every_time_is_parked_alone(tenant, web, run, fault, cause):
    site = Site(web, "a.test", tree(13) | {"/": html("/1", f"/{fault}", "/2", "/3"), f"/{fault}": html("/behind")})
    tenant("spider", site.url(), "--name", run, "--delay", 0, "--detach", *web.flags)
    tenant.start("worker", "sites", program=FAULTY, env={"PYTHONPATH": str(ROOT)})
    tenant.start("retry-worker")
    eventually(lambda: standing(tenant, run).state == "done", 200)
    assert standing(tenant, run).outcomes == {"ok": 13, "failed": 1}
    assert cause in site.records(tenant.export(run))[f"/{fault}"]["error"]
    assert [letter.parked for letter in dead_letters.select(tenant.store, {}, 10)] == [True]

    (tenant.folder / "cured").touch()
    tenant("requeue", run)
    eventually(lambda: standing(tenant, run).state == "done")
    assert (standing(tenant, run).outcomes, standing(tenant, run).dead_letters) == ({"ok": 15}, 0)


def test_while_the_resolver_is_down_work_waits_and_nothing_is_recorded_as_dead(trawl, web, run):
    def last_words(_request):
        web.on_query = lambda name, answer: None
        return b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + tree(4)["/"].body

    site = Site(web, "a.test", tree(4) | {"/": last_words})
    command = trawl.start("spider", site.url(), "--name", run, "--delay", 0, "--retries", 0, *web.flags)
    eventually(lambda: site.asked and any("no resolver" in why for why in standing(trawl, run).waiting))
    web.on_query = lambda name, answer: answer
    assert command.wait(120) == 0
    assert standing(trawl, run).outcomes == {"ok": 4}


def test_with_a_worker_killed_amid_many_blogs_each_is_whole(tenant, web):
    blogs, reached, killed = [Blog(web, count=3) for _ in range(8)], threading.Semaphore(0), threading.Event()
    for blog in blogs:
        page = Response(200, HTML, blog.posts[1].page().encode())
        blog.special[blog.path(blog.posts[1])] = lambda _, page=page: (reached.release(), killed.wait(90), page)[-1]
    (tenant.folder / "blogs.txt").write_text("\n".join(blog.url for blog in blogs))
    worker = tenant.start("worker", "posts")
    tenant.start("retry-worker")
    command = tenant.start("posts", "--list", "blogs.txt", "--timeout", 100, "--delay", 0, "--workers", 0, *web.flags)
    assert all(reached.acquire(timeout=90) for _ in blogs), "one worker is at all of them at once"
    worker.kill()
    tenant.store.redis.flushdb()
    killed.set()
    tenant.start("worker", "posts")
    assert command.wait(200) == 0
    assert "Read 8 of 8 blogs" in command.log.read_text()
    stored = tenant.store.db.posts.find({"is_full_text": True})
    assert sorted(post["link"] for post in stored) == sorted(link for blog in blogs for link in blog.links)
