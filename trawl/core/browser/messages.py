"""What the browser asks of the proxy, and what it is told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trawl.core.net.fetch.fetcher import Response
from trawl.core.parse.assets import AssetType, is_font
from trawl.values import urls

HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding", "upgrade", "host", "content-length"}
HOP_BY_HOP |= {"proxy-connection", "proxy-authorization", "proxy-authenticate"}
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# Left out of a site's response: the body is unpacked, a page is not a download, and a tab must learn nothing from
# one page that changes the next. With a Cross-Origin-Opener-Policy, Chromium would refuse a sandboxed page.
_WITHHELD = HOP_BY_HOP | {"content-encoding", "content-disposition", "cache-control", "www-authenticate", "refresh"}
_WITHHELD |= {"strict-transport-security", "accept-ch", "critical-ch", "use-as-dictionary", "clear-site-data"}
_WITHHELD |= {"cross-origin-opener-policy"}
# Chromium itself then submits no form, opens no pop-up or dialog, and downloads nothing, in any frame.
_SANDBOX = ("Content-Security-Policy", "sandbox allow-scripts allow-same-origin")
_DESTINATIONS = {kind.value: kind for kind in AssetType} | dict.fromkeys(("audio", "video"), AssetType.MEDIA)
_DESTINATIONS |= dict.fromkeys(("worker", "sharedworker", "serviceworker"), AssetType.SCRIPT)
_POLL = re.compile(r"poll(?!s\b|[a-hj-z])|comet|signalr|sockjs|\b(?:listen|subscribe)\b", re.IGNORECASE).search
_LINE_BREAKS = re.compile(r"[\r\n\0]+").sub


@dataclass(frozen=True)
class BrowserRequest:
    method: str
    url: str  # of a WebSocket too, with http: or https:
    headers: dict[str, str]
    body: bytes = b""
    is_websocket: bool = False

    def header(self, name: str) -> str:
        """The value of a header, whose `name` is in lower case."""
        return next((value for key, value in self.headers.items() if key.lower() == name), "")

    @property
    def kind(self) -> AssetType:
        """What it is for. Only a secure origin is told so; another has to go by the request's other marks."""
        if destination := self.header("sec-fetch-dest"):
            return _DESTINATIONS.get(destination, AssetType.OTHER)
        if self.header("accept").startswith("image/") and "," in self.header("accept"):
            return AssetType.IMAGE
        if self.header("accept").startswith("text/css,"):
            return AssetType.STYLE
        if self.header("range") == "bytes=0-":
            return AssetType.MEDIA
        if self.url.partition("?")[0].endswith((".js", ".mjs")):
            return AssetType.SCRIPT
        return AssetType.FONT if is_font(self.url) else AssetType.OTHER

    @property
    def is_navigation(self) -> bool:
        """Whether it loads the page or a frame."""
        return bool(self.header("upgrade-insecure-requests"))

    @property
    def is_chromiums_own(self) -> bool:
        """Whether no page asked for it: it is for the tab's icon, or for a service such as autofill."""
        is_icon = urls.target_of(self.url) == "/favicon.ico" and self.kind is AssetType.IMAGE
        return is_icon or (self.header("sec-fetch-site") == "none" and not self.header("referer"))

    @property
    def is_needed(self) -> bool:
        """Whether the page's text and links can depend on the answer."""
        is_for_later = self.header("sec-purpose") or self.header("service-worker")
        return not is_for_later and self.kind not in (AssetType.IMAGE, AssetType.FONT, AssetType.MEDIA)

    @property
    def is_for_data(self) -> bool:
        return self.kind is AssetType.OTHER and not (self.is_stream or self.is_navigation)

    @property
    def looks_like_a_poll(self) -> bool:
        return bool(_POLL(urls.target_of(self.url)))

    @property
    def address(self) -> str:
        """Its URL without the query."""
        return self.url.partition("?")[0]

    @property
    def is_stream(self) -> bool:
        return self.is_websocket or self.header("accept") == "text/event-stream"

    @property
    def sends_data(self) -> bool:
        """Whether it may change something, or asks for leave to."""
        return not {self.method, self.header("access-control-request-method") or "GET"} <= set(SAFE_METHODS)


class BrowserResponse(NamedTuple):
    status: int
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""

    def to_bytes(self, *, with_body: bool = True) -> bytes:
        """The browser may keep nothing, so that the proxy sees all that each page asks for."""
        headers = [*self.headers, ("Cache-Control", "no-store"), ("Content-Length", str(len(self.body)))]
        return to_head(f"HTTP/1.1 {self.status} ", headers) + (self.body if with_body else b"")


REFUSED, FAILED = BrowserResponse(403), BrowserResponse(502)
STAY = BrowserResponse(204)  # the browser leaves the page or frame as it is
BLANK_FRAME = BrowserResponse(200, [("Content-Type", "text/html")])
BLANK_IMAGE = BrowserResponse(
    200,
    [("Content-Type", "image/svg+xml"), ("Access-Control-Allow-Origin", "*")],
    b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>',
)


def to_head(first_line: str, headers: Sequence[tuple[str, str]]) -> bytes:
    lines = [first_line, *(_LINE_BREAKS(" ", f"{name}: {value}") for name, value in headers), "", ""]
    return "\r\n".join(lines).encode("latin-1", "replace")


def to_answer(response: Response) -> BrowserResponse:
    """A site's response, as the browser is to see it."""
    if response.body is None or response.status in (None, 407):  # a 407 would seem to be the proxy's
        return FAILED
    assert response.status
    return BrowserResponse(
        response.status, [pair for pair in response.headers if pair[0].lower() not in _WITHHELD], response.body
    )


def to_document(page: Response) -> BrowserResponse:
    answer = to_answer(page)
    untyped = [] if "html" in page.media_type else [("Content-Type", "text/html")]
    return answer._replace(status=200, headers=[*answer.headers, *untyped, _SANDBOX])
