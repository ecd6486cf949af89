import json

import pytest

from tests.sites.support import Site, html
from tests.support.machine import eventually
from trawl.core.parse.shells import is_shell
from trawl.core.store import runs
from trawl.core.store.queue import presence

MISSING = {"TRAWL_CHROMIUM": "/nowhere/chromium"}
SCRIPT = '<script src="/app.js"></script>'


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f'<div id="root"></div>{SCRIPT}', True),
        (f"<noscript>{'Turn scripts on. ' * 30}</noscript><app-root></app-root>{SCRIPT}", True),
        (f'<a href="/">Home</a><div id="app"> </div>{SCRIPT}', True),
        (f'<div class="spinner">Loading</div>{SCRIPT}', True),
        ('<div id="root"></div>', False),
        ('<div id="root"></div><script type="application/ld+json">{}</script>', False),
        (f"<h1>Thanks</h1><p>We will be in touch.</p>{SCRIPT}", False),
        (f'<div id="root"><a href="/about">Rendered by the server</a></div>{SCRIPT}', False),
        (f'<p>{"A long text. " * 30}</p><div id="app"></div>{SCRIPT}', False),
    ],
)
def test_a_shell_is_told_from_a_short_page(markup, expected):
    assert is_shell(f"<!doctype html><title>A page</title><body>{markup}".encode()) is expected


@pytest.mark.parametrize("command", [["spider"], ["warm", "--seed"], ["posts"]], ids=lambda words: words[0])
def test_the_command_says_how_to_get_chromium_before_any_work(tenant, store, web, run, command):
    site = Site(web, "app.test", {"/": html()})
    said = tenant(*command, site.url(), "--render", "--name", run, *web.flags, env=MISSING, code=1).stderr
    assert "--render needs Chromium" in said and "apt install chromium" in said and "TRAWL_CHROMIUM" in said
    assert not runs.find(store, run) and not web.requests and not web.queries


def test_a_worker_without_one_takes_no_work_and_status_and_doctor_say_so(tenant, store, browser, web, run):
    site = Site(web, "app.test", {"/": html()})
    worker = tenant.start("worker", "render", env=MISSING)
    command = ["spider", site.url(), "--name", run, "--detach", *web.flags]
    tenant(*command, "--render")
    eventually(lambda: "taking no work: --render needs Chromium" in worker.log.read_text())
    assert not presence.workers(store) and not web.requests
    assert "no worker with a browser is alive" in tenant.status(run)["waiting"][0]
    assert "was made with --render" in tenant(*command, code=2).stderr

    found = json.loads(tenant("doctor", "--json", "--rate", 10, "--resolver", web.resolver, env=MISSING).stdout)
    [finding] = (each for each in found if each["check"] == "browser")
    assert "--render" in finding["message"] and "apt install chromium" in finding["advice"]
    assert "--render needs Chromium" in tenant("up", "--render-workers", 1, "--no-web", env=MISSING, code=1).stderr
