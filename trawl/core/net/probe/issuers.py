"""Fetches the intermediates that a server leaves out, from where its certificates say they are, as a browser does."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import pkcs7

from trawl.core.net.probe.certificates import MALFORMED, issuer_urls
from trawl.values import urls

T = TypeVar("T")
MAX_REQUESTS = 6  # for one server's chain, redirects included
MAX_ISSUER_BYTES = 64 * 1024
MAX_KEPT = 256  # answers
_READERS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
)


class Download(NamedTuple):
    remark: str  # its error, or its status
    body: bytes = b""
    location: str | None = None
    may_pass: bool = False  # it failed, and might not the next time


class Untrusted(Exception):
    """Why a chain leads to no trusted root."""


class Issuers:
    """`fetch` must pass the guard, add no cookie or credential, and take no more than MAX_ISSUER_BYTES."""

    def __init__(self, fetch: Callable[[str], Coroutine[Any, Any, Download]]) -> None:
        self._fetch = fetch
        self._downloads: LRUCache[str, asyncio.Task[Download]] = LRUCache(MAX_KEPT)

    async def complete(self, sent: list[bytes], verify: Callable[[list[x509.Certificate]], T]) -> T | None:
        """What `verify` makes of the chain that was `sent`, in DER, once enough has been added to it.

        None if the chain names no issuer. Raises Untrusted, as `verify` does for each chain that it refuses.
        """
        chain = [certificate for der in sent for certificate in _certificates(der)]
        if len(chain) < len(sent) or not (wanted := _pointers(chain)):
            return None
        for url, _ in zip(wanted, range(MAX_REQUESTS), strict=False):  # `wanted` grows
            download = await self._download(url)
            found = _certificates(download.body)
            chain += found
            reason = f"{url} gave no certificate ({download.remark})"
            onward = [download.location] if download.location else _pointers(found)
            wanted += [each for each in onward if _is_plain(each) and each not in wanted]
            try:
                if found:
                    return verify(chain)
            except Untrusted as error:
                reason = f"with what {url} gave, it still fails: {error}"
        raise Untrusted(reason)

    def close(self) -> None:
        for task in self._downloads.values():
            task.cancel()

    async def _download(self, url: str) -> Download:
        """Fetch a URL. All who want it share one request, and its answer is kept."""
        if (task := self._downloads.get(url)) is None:
            # In a context of its own, it cannot give up or take a visit's slot.
            task = self._downloads[url] = asyncio.create_task(self._fetch_twice(url), context=Context())
        download = await asyncio.shield(task)
        if download.may_pass:
            self._downloads.pop(url, None)
        return download

    async def _fetch_twice(self, url: str) -> Download:
        download = await self._fetch(url)
        return await self._fetch(url) if download.may_pass else download


def _certificates(data: bytes) -> list[x509.Certificate]:
    for read in _READERS:
        with suppress(*MALFORMED, UnsupportedAlgorithm):
            return read(data)
    return []


def _pointers(certificates: list[x509.Certificate]) -> list[str]:
    named = (urls.resolve(text) for certificate in certificates for text in issuer_urls(certificate))
    return [url for url in named if url and _is_plain(url)]


def _is_plain(url: str) -> bool:
    """Whether a URL is plain HTTP.

    Over HTTPS, fetching one issuer could call for another. What comes is verified either way.
    """
    return url.startswith("http:")
