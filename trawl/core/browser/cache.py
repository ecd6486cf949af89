"""What one task's pages share, so that a site is asked for an app's scripts once and not for each page."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from trawl.core.net.fetch.fetcher import Response
from trawl.core.outcomes import Outcome
from trawl.core.parse import caches

MAX_BYTES = 128 * 2**20
_OF_ONE_PAGE = {"referer", "cookie"}
_OVERHEAD = 4096  # bytes, for an entry besides its body


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    response: Response | None = None


class ResponseCache:
    def __init__(self) -> None:
        self._slots: dict[Hashable, _Slot] = {}
        self._size = 0

    def get(self, url: str, headers: Mapping[str, str], fetch: Callable[[], Response], wait: float = -1) -> Response:
        """Of several pages that want the same at once, one fetches it. The others `wait` that long, or for ever."""
        key = url, frozenset(pair for pair in headers.items() if pair[0].lower() not in _OF_ONE_PAGE)
        slot = self._slots.setdefault(key, _Slot())
        if not slot.lock.acquire(timeout=wait):
            return fetch()
        try:
            if slot.response:
                return slot.response
            response = fetch()
            slot.response = response if is_reusable(response) else None
        finally:
            slot.lock.release()
        self._size += _OVERHEAD + len(slot.response.body or b"" if slot.response else b"")
        if self._size > MAX_BYTES:
            self._slots, self._size = {}, 0
        return response


def is_reusable(response: Response) -> bool:
    """Scripts and styles do not change within a task, whatever their server says. Data may."""
    status = response.status or 0
    if response.outcome is not Outcome.OK or response.challenged or status == 429 or status >= 500:
        return False
    if {"*", *_OF_ONE_PAGE} & set(caches.varies_by(response.headers)):
        return False
    return response.media_type.endswith(("javascript", "/css", "/wasm")) or not caches.causes(200, response.headers)
