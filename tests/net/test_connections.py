"""Connections that end at awkward moments."""

import asyncio
import errno
import socket
import ssl
import struct
import threading
from contextlib import closing

import pytest

from trawl.core.net.failures import Starved
from trawl.core.net.probe.connections import Poller
from trawl.core.net.probe.tls import Mode
from trawl.core.net.probe.verifier import Verifier

REQUEST = b"GET / HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize("mode", [None, *Mode])
def test_a_head_is_read_though_the_server_has_reset_before_the_request(web, mode):
    secure = mode is not None
    context = web.context(web.authority.issue_cert("a.test"))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    greeted, gone = threading.Event(), threading.Event()

    def serve():
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        session, head = context.wrap_bio(incoming, outgoing, server_side=True), b"HTTP/1.1 503 Busy\r\n\r\n"
        while secure:
            try:
                session.do_handshake()
            except ssl.SSLWantReadError:
                connection.sendall(outgoing.read())
                incoming.write(connection.recv(4096))
            else:
                session.write(head)
                head = outgoing.read()
                break
        greeted.set()
        blocked.wait(30)
        connection.sendall(head)
        connection.close()
        gone.set()

    async def ask():
        poller = Poller()
        connection = poller.connect(*listener.getsockname(), 30)
        assert await connection.established(30)
        if secure:
            connection.start_tls("a.test", mode, Verifier(web.ca_file))
            asking = asyncio.create_task(connection.exchange(REQUEST))
            while not greeted.is_set():
                await asyncio.sleep(0.01)
        blocked.set()
        gone.wait(30)  # the loop is busy meanwhile
        head = await (asking if secure else connection.exchange(REQUEST))
        poller.close()
        return head

    blocked = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert asyncio.run(ask()).status == 503


def test_a_kernel_without_watches_is_no_verdict_on_the_site(web):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async def ask():
        poller = Poller()
        poller.selector.register = refuse
        with (
            closing(poller.connect("127.0.0.1", web.http_port, 30)) as connection,
            pytest.raises(Starved, match="No space"),
        ):
            await connection.established(30)
        assert not poller.open
        poller.close()

    asyncio.run(ask())
