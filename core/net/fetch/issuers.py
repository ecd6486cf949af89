"""Fetches the intermediates that a server leaves out, from where its certificate says they are, as a browser does."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import pkcs7
from OpenSSL import crypto

from core.net import urls
from core.net.failures import Failure, Stage
from core.net.fetch.fetcher import Body, Consumer, Response
from core.net.probe.certificates import MALFORMED, issuer_urls
from core.outcomes import TRANSIENT, Outcome

MAX_REQUESTS = 6  # for one server's chain, redirects included
MAX_ISSUER_BYTES = 64 * 1024
_READERS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
)


class Issuers:
    """Any thread may use it. `fetch` must pass the guard, and add no cookie or credential."""

    def __init__(self, fetch: Callable[[str, Consumer], Response], ca_file: Callable[[], Path]) -> None:
        self._fetch, self._ca_file = fetch, ca_file
        self._answers: dict[str, Response] = {}
        self._locks: dict[str, threading.Lock] = {}

    def intermediates(self, leaf_der: bytes) -> str | None:
        """What leads from a certificate to a trusted root, in PEM; None if it names no issuer. Raises Failure."""
        leaves = _certificates(leaf_der)
        if not (wanted := _pointers(leaves)):
            return None
        fetched: list[x509.Certificate] = []
        for url, _ in zip(wanted, range(MAX_REQUESTS), strict=False):  # `wanted` grows
            answer = self._ask(url)
            found = answer.consumed or []
            fetched += found
            reason = f"{url} gave no certificate ({answer.error or f'status {answer.status}'})"
            onward = [answer.location] if answer.location and _is_plain(answer.location) else _pointers(found)
            wanted += [each for each in onward if each not in wanted]
            try:
                if found:
                    return _verified(leaves[0], fetched, self._ca_file())
            except (crypto.Error, crypto.X509StoreContextError) as error:
                reason = f"with what {url} gave, it still fails: {error} (--ca-file adds a root)"
        raise Failure(Outcome.TLS_ERROR, Stage.HANDSHAKE, f"bad certificate: the chain is incomplete, and {reason}")

    def _ask(self, url: str) -> Response:
        with self._locks.setdefault(url, threading.Lock()):
            for _ in range(2):
                if url in self._answers:
                    return self._answers[url]
                answer = self._fetch(url, _read)
                if not (answer.ours or answer.outcome in TRANSIENT):
                    self._answers[url] = answer
            return answer


def _read(response: Response, body: Body) -> list[x509.Certificate]:
    return _certificates(b"".join(body.chunks(MAX_ISSUER_BYTES))) if response.succeeded else []


def _certificates(data: bytes) -> list[x509.Certificate]:
    for read in _READERS:
        with suppress(*MALFORMED, UnsupportedAlgorithm):
            return read(data)
    return []


def _pointers(certificates: list[x509.Certificate]) -> list[str]:
    named = (urls.resolve(text) for certificate in certificates for text in issuer_urls(certificate))
    return [url for url in named if url and _is_plain(url)]


def _is_plain(url: str) -> bool:
    """Over HTTPS, fetching one issuer could call for another. What comes is verified either way."""
    return url.startswith("http:")


def _verified(leaf: x509.Certificate, others: list[x509.Certificate], ca_file: Path) -> str:
    """Only what this returns may join the trusted certificates: anything else that was fetched could be a root."""
    first, *rest = map(crypto.X509.from_cryptography, [leaf, *others])
    chain = crypto.X509StoreContext(_roots(ca_file), first, rest).get_verified_chain()
    return "".join(crypto.dump_certificate(crypto.FILETYPE_PEM, each).decode() for each in chain[1:-1])


@cache
def _roots(ca_file: Path) -> crypto.X509Store:
    store = crypto.X509Store()
    store.load_locations(str(ca_file))
    return store
