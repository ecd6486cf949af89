import socket
import ssl
import threading
from datetime import datetime

import pytest
import trustme

from tests.support.probing import probe
from tests.support.web import own_name


@pytest.mark.parametrize(
    "certificate",
    [
        lambda authority: trustme.CA().issue_cert("a.test"),
        lambda authority: authority.issue_cert("other.test"),
        lambda authority: authority.issue_cert(
            "a.test", not_before=datetime(2001, 1, 1), not_after=datetime(2002, 1, 1)
        ),
    ],
    ids=["unknown issuer", "wrong name", "expired"],
)
def test_a_bad_certificate_is_recorded_and_marked(web, certificate):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(certificate(web.authority))
    record = probe(web, "a.test")
    assert (record["url"], record["status"], record["tls"]["verified"]) == ("https://a.test/", 200, False)
    assert record["tls"]["error"]
    assert len(web.requests) == 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_1_0_is_recorded_and_marked(web):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(web.authority.issue_cert("a.test"))
    for context in (web.tls, web.certificates["a.test"]):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    assert probe(web, "a.test")["tls"] == {"verified": True, "legacy": True}


@pytest.mark.parametrize("cipher", ["ECDHE-RSA-AES256-SHA", "AES128-SHA", "ECDHE-RSA-CHACHA20-POLY1305"])
def test_a_server_with_one_cipher(web, cipher):
    web.add("a.test", own_name)
    web.certificates["a.test"] = web.context(web.authority.issue_cert("a.test", key_type=trustme.KeyType.RSA))
    for context in (web.tls, web.certificates["a.test"]):
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(cipher)
    assert probe(web, "a.test")["tls"] == {"verified": True}


def test_one_dropped_handshake_is_no_sign_of_old_tls(web):
    choose, hellos = web.tls.sni_callback, []

    def drop_the_first(connection, name, context):
        hellos.append(name)
        if len(hellos) == 1:
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
        return choose(connection, name, context)

    web.tls.sni_callback = drop_the_first
    web.add("a.test", own_name)
    assert probe(web, "a.test")["tls"] == {"verified": True}


def test_without_tls_it_falls_back_to_http(web):
    web.add("a.test", own_name)
    web.certificates["a.test"] = None
    record = probe(web, "a.test")
    assert (record["url"], record["tls"]) == ("http://a.test/", None)


def test_a_server_that_predates_secure_renegotiation_is_not_hung_up_on(web):
    """No current library can play such a server, so this one only says hello, and listens for an alert."""
    hello = b"\x03\x03" + bytes(32) + b"\0" + b"\xc0\x2f" + b"\0"
    heard = []

    def serve():
        connection, _ = listener.accept()
        with connection:
            connection.recv(4096)
            connection.sendall(b"\x16\x03\x03\0\x2a\x02\0\0\x26" + hello)
            heard.append(connection.recv(4096))

    web.add("a.test", own_name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve)
        server.start()
        probe(web, "a.test", https_port=listener.getsockname()[1], timeout=2, retries=0)
        server.join()
    assert heard == [b""]
