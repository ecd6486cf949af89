from contextlib import closing
from functools import partial

from tests.sites.support import Site
from tests.support.machine import eventually
from trawl.core.jobs.warm import WarmOptions
from trawl.core.net.fetch.http_fetcher import HttpFetcher
from trawl.workers.jobs.warm import responses


def test_a_stream_that_does_not_say_it_is_live_still_ends(web, tmp_path, monkeypatch):
    def radio(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: audio/mpeg\r\n\r\n")
        eventually(lambda: not request.connection.send(b"la"))

    Site(web, "127.0.0.1", {"/radio": radio})
    options = WarmOptions(allow_private=True)
    monkeypatch.setattr(responses, "_UNSIZED_TIMEOUT_FACTOR", 0.5 / options.body_timeout)
    with closing(HttpFetcher(options, tmp_path, {})) as fetcher:
        read = partial(responses.read_body, kind="media", options=options, wanted=True)
        page = fetcher.fetch(f"http://127.0.0.1:{web.http_port}/radio", read)
    assert (page.outcome, page.error) == ("timeout", "the body had no end within 0.5 s")
