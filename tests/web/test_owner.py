"""Without a token, the web app answers only the user who started it."""

import os
import socket
import subprocess
import sys

import pytest

from tests.support.app import serve
from trawl.web import peers

NOBODY = 65534
ASK_AS_NOBODY = f"""
import encodings.idna, http.client, os, sys
os.setuid({NOBODY})
for asked in sys.argv[2:]:
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request(*asked.split(), headers={{"Host": "localhost", "X-Forwarded-For": "127.0.0.1:1"}})
    print(connection.getresponse().status)
"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def as_another_user(authority, *requests):
    done = subprocess.run([sys.executable, "-c", ASK_AS_NOBODY, authority, *requests], capture_output=True, check=True)
    return [int(status) for status in done.stdout.split()]


@needs_root
def test_another_user_is_refused_everywhere_and_the_owner_needs_nothing(app):
    paths = ["/", "/runs/", "/rq/", "/metrics", "/api/v1/feeds/", "/api/v1/runs/", "/static/app.js"]
    asked = [*(f"GET {path}" for path in paths), "POST /runs/any/delete"]
    port = app.url.rpartition(":")[2]
    for host in ("127.0.0.1", "[::ffff:127.0.0.1]"):
        assert as_another_user(f"{host}:{port}", *asked, "GET /healthz") == [403] * len(asked) + [200]
    assert {app.get(path).status_code for path in paths} == {200}


@needs_root
def test_it_is_the_same_over_ipv6(tenant):
    with serve(tenant, "--host", "::1") as app:
        assert as_another_user(app.url.removeprefix("http://"), "GET /metrics") == [403]
        assert app.get("/metrics").status_code == 200


@pytest.mark.parametrize(
    ("listens_on", "connects_to"),
    [("127.0.0.1", "127.0.0.1"), ("127.0.0.2", "127.0.0.2"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")],
)
def test_a_socket_has_a_user_only_while_somebody_holds_it(listens_on, connects_to):
    family = socket.AF_INET6 if ":" in listens_on else socket.AF_INET
    with socket.create_server((listens_on, 0), family=family) as listener:
        server = listener.getsockname()[:2]
        with socket.create_connection((connects_to, server[1])) as client:
            accepted, address = listener.accept()
            assert peers.user_of(address[:2], server) == os.geteuid()
            client.shutdown(socket.SHUT_WR)
            assert peers.user_of(address[:2], server) == os.geteuid()
        with accepted:
            assert peers.user_of(address[:2], server) is None, "the kernel calls a closed socket root's"
        assert peers.user_of(server, (listens_on, 1)) is None, "a listener is no client"
