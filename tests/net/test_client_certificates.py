"""A server that demands a client certificate is told from one that only asks, and from one that is broken."""

import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from tests.support.probing import probe
from tests.support.web import own_name
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net.fetch.http_fetcher import HttpFetcher

WANTED = "the server wants a client certificate"
VERSIONS = pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])


@contextmanager
def asking(web, version, mode, answer):
    """The port of a server for a.test, whose port 80 answers too."""
    context = web.context(web.authority.issue_cert("a.test"))
    context.maximum_version, context.verify_mode = version, mode
    web.add("a.test", own_name)

    def serve():
        with suppress(OSError):
            while plain := listener.accept()[0]:
                with suppress(OSError), plain, context.wrap_socket(plain, server_side=True) as secure:
                    secure.settimeout(None if answer else 0.5)  # as a server ends an idle connection
                    secure.recv(4096)
                    secure.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def both(web, folder, port):
    """What a census records, and what a site job gets."""
    options = SiteOptions(resolver=web.resolver, allow_private=True, ca_pem=web.ca_file.read_text())
    with closing(HttpFetcher(options, folder, {})) as fetcher:
        return probe(web, "a.test", https_port=port, retries=0), fetcher.fetch(f"https://a.test:{port}/")


@VERSIONS
def test_a_demand_is_named_and_the_servers_own_certificate_kept(web, tmp_path, version):
    with asking(web, version, ssl.CERT_REQUIRED, b"") as port:
        record, response = both(web, tmp_path, port)
    assert (record["outcome"], record["error"]) == (response.outcome, response.error) == ("tls_error", WANTED)
    assert (record["tls"]["verified"], record["tls"]["names"]) == (True, ["a.test"])


@VERSIONS
@pytest.mark.parametrize("answer", [b"HTTP/1.1 204 Fine\r\n\r\n", b""], ids=["answers", "hangs up"])
def test_a_server_that_does_without_one_is_not_said_to_want_it(web, tmp_path, version, answer):
    with asking(web, version, ssl.CERT_OPTIONAL, answer) as port:
        record, response = both(web, tmp_path, port)
    assert (record["status"], record.get("error")) == (204 if answer else 200, None)
    assert response.outcome == ("ok" if answer else "reset")


def test_a_refusal_over_http_as_nginx_gives_it(web, tmp_path):
    with asking(web, ssl.TLSVersion.TLSv1_3, ssl.CERT_OPTIONAL, b"HTTP/1.1 400 Bad Request\r\n\r\n") as port:
        record, response = both(web, tmp_path, port)
    assert (record["status"], record["error"]) == (response.status, response.error) == (400, WANTED)
