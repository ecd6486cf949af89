"""A page, a browser or a worker goes wrong in the middle of --render."""

import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest

from tests.render.app import document, running
from tests.render.conftest import browser  # noqa: F401
from tests.sites.support import Site, html
from tests.support.machine import eventually, gone
from trawl.core.browser import keeper

pytestmark = [pytest.mark.fault, pytest.mark.usefixtures("browser")]
FINE = {f"/{number}": running(f'await fetch("/gate"); link("/found/{number}")') for number in range(4)}


@pytest.fixture
def scratch(tmp_path_factory):
    """The worker's folder for temporary files. Its path is longer than a socket's may be."""
    (folder := tmp_path_factory.mktemp("t") / ("long" * 30)).mkdir()
    return folder


@pytest.fixture
def worker(tenant, scratch):
    return psutil.Process(tenant.start("worker", "render", env={"TMPDIR": str(scratch)}).pid)


def keeper_of(worker):
    def find():
        with suppress(psutil.Error):
            return next((each for each in worker.children(True) if keeper.__name__ in each.cmdline()), None)

    return eventually(find)


def gated(web, pages):
    """A site whose pages wait, in the browser, until `opened` is set."""
    reached, opened = threading.Event(), threading.Event()

    def gate(request):
        reached.set()
        opened.wait()
        return document("", ("Cache-Control", "no-store"))

    return Site(web, "app.test", {"/": html(*pages), "/gate": gate} | pages), reached, opened


def begin(tenant, site, *flags):
    flags = ["--name", "app", "--delay", 0, "--timeout", 100, "--detach", *site.web.flags, *flags]
    tenant("spider", site.url(), "--render", *flags)


def errors(tenant, site):
    tenant.await_done("app")
    records = site.records(tenant.export("app"))
    found = {path: record["error"] for path, record in records.items() if record["error"]}
    assert {f"/found{path}" for path in FINE} <= records.keys(), found
    return found


def test_a_page_past_its_time_or_memory_costs_only_itself(tenant, worker, web):
    bad = {
        "/loop": running("for (;;);", '<a href="/as-sent">a</a>'),
        "/hog": running("const kept = []; for (;;) kept.push(new Uint8Array(1 << 24).fill(1))"),
        "/slow": running('link("/so-far"); for (let n = 0; ; n++) await fetch(`/drip?${n}`)'),
        "/ticker": running("setInterval(() => (document.title = Math.random()), 1)"),
    }
    site, _, opened = gated(web, bad | FINE)
    site.others = lambda request: time.sleep(0.5) or html()
    opened.set()
    begin(tenant, site, "--render-timeout", 15, "--render-memory", 400)
    found = errors(tenant, site)
    found.pop("/ticker", None)  # on a slow machine, it may use up its time
    assert found == {
        "/loop": "not rendered: it kept the browser busy for over 15 s (--render-timeout)",
        "/hog": "not rendered: it took over 400 MiB of memory (--render-memory)",
        "/slow": "rendered in part: it was still loading after 15 s (--render-timeout)",
    }
    assert site.asked["/as-sent"] and site.asked["/so-far"]
    assert sum("the browser did not finish" in each for each in tenant.status("app")["warnings"]) >= 3


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_browser_that_dies_or_hangs_is_replaced_and_its_pages_are_rendered_again(tenant, worker, web, scratch, blow):
    site, reached, opened = gated(web, FINE)
    begin(tenant, site)
    assert reached.wait(90)
    [chromium] = keeper_of(worker).children()
    chromium.send_signal(blow)
    opened.set()
    assert errors(tenant, site) == {}
    assert gone(chromium) and {site.asked[path] for path in FINE} == {1}
    eventually(lambda: not list(scratch.iterdir()))


@pytest.mark.parametrize("victim", ["worker", "horse", "horse and keeper"])
def test_not_even_a_frozen_browser_outlives_a_killed_worker(tenant, worker, web, scratch, victim):
    site, reached, opened = gated(web, FINE)
    begin(tenant, site)
    assert reached.wait(90)
    [horse], kept, family = worker.children(), keeper_of(worker), worker.children(recursive=True)
    kept.children()[0].suspend()
    if victim == "horse and keeper":
        kept.suspend()
    for process in {"worker": [worker], "horse": [horse], "horse and keeper": [horse, kept]}[victim]:
        process.kill()
    opened.set()
    eventually(lambda: all(map(gone, family)), 25)
    if victim == "horse and keeper":  # nobody was left to clean up, so the next browser does
        assert list(scratch.iterdir())
        tenant("doctor", "--rate", 5, "--resolver", web.resolver, env={"TMPDIR": str(scratch)})
    eventually(lambda: not list(scratch.iterdir()))
