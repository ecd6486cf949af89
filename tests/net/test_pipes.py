"""Connections that end at awkward moments."""

import asyncio
import errno
import socket
import ssl
import struct
import threading

import pytest

from core.net.failures import Starved
from core.net.pipes import Pipes, Security

REQUEST = b"GET / HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize("security", [Security.NONE, Security.STRICT])
def test_a_head_is_read_though_the_server_has_reset_before_the_request(web, security):
    context = web.context(web.authority.issue_cert("a.test"))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    greeted, gone = threading.Event(), threading.Event()

    def serve():
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        session, head = context.wrap_bio(incoming, outgoing, server_side=True), b"HTTP/1.1 503 Busy\r\n\r\n"
        while security is Security.STRICT:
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
        pipes = Pipes(web.ca_file)
        asking = asyncio.create_task(pipes.exchange("a.test", *listener.getsockname(), security, REQUEST, 30))
        await asyncio.sleep(0)
        while security is Security.STRICT and not greeted.is_set():
            await asyncio.sleep(0.01)
        blocked.set()
        gone.wait(30)  # the loop is busy meanwhile
        head, _ = await asking
        pipes.close()
        return head

    blocked = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert asyncio.run(ask()).status == 503


def test_a_kernel_without_watches_is_no_verdict_on_the_site(web):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async def ask():
        pipes = Pipes(web.ca_file)
        pipes._selector.register = refuse
        with pytest.raises(Starved, match="No space"):
            await pipes.exchange("a.test", "127.0.0.1", web.http_port, Security.NONE, REQUEST, 30)
        assert len(pipes) == 0
        pipes.close()

    asyncio.run(ask())
