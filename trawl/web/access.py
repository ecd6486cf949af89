"""Access control: the token or else the owner, and the defence against other sites' pages in the operator's browser.

A browser says where a request comes from, in headers that a page cannot forge. Other clients say nothing, and pass.
"""

import hmac
import os
import re

from flask import Request, Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from trawl.deploy.web_address import is_loopback
from trawl.web import peers
from trawl.web.context import context

# A view may set any of these itself.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; object-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::\d+)?").fullmatch


def check_request() -> None:
    token = context().store.settings.api_token
    if not token and not addressed_to_loopback(request):
        # A site can point its own name at 127.0.0.1, and is then of the same origin as this app.
        raise Forbidden("Without TRAWL_API_TOKEN, this app answers only as localhost or a loopback address.")
    if from_another_site(request):
        raise Forbidden("This request came from another site's page.")
    if not token and request.path != "/healthz" and not from_the_owner(request, context().listens_on):
        raise Forbidden(
            "Without TRAWL_API_TOKEN, this app answers only the user who started it. Set that to let others in."
        )
    if token and request.path != "/healthz" and not shows_token(request, token):
        raise Unauthorized(
            "Send TRAWL_API_TOKEN as `Authorization: Bearer TOKEN`, or as the password with any user name.",
            www_authenticate=[WWWAuthenticate("basic", {"realm": "Trawl"}), WWWAuthenticate("bearer")],
        )


def add_security_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def addressed_to_loopback(asked: Request) -> bool:
    match = _AUTHORITY(asked.headers.get("Host", "localhost"))
    return bool(match and is_loopback(match[1]))


def from_the_owner(asked: Request, server: peers.Endpoint | None) -> bool:
    """Whether the client is known to run as this process's user. An app with no socket has only its own process."""
    return (
        server is None
        or peers.user_of((asked.remote_addr or "", int(asked.environ["REMOTE_PORT"])), server) == os.geteuid()
    )


def from_another_site(asked: Request) -> bool:
    """Whether another site's page made the request. A link does not count: a GET only reads, unseen by that page."""
    headers = asked.headers
    reading = asked.method in ("GET", "HEAD")
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none") and not (reading and headers.get("Sec-Fetch-Dest") == "document")
    # Browsers send Sec-Fetch-Site only to HTTPS and to loopback.
    source = headers.get("Origin") or (None if reading else headers.get("Referer"))
    return source is not None and source.partition("://")[2].partition("/")[0].lower() != asked.host.lower()


def shows_token(asked: Request, token: str) -> bool:
    scheme, _, shown = asked.headers.get("Authorization", "").partition(" ")
    if scheme.lower() in ("bearer", "token"):
        offered = shown.strip().encode("latin-1")  # the bytes as they were sent
    elif (login := asked.authorization) and login.type == "basic":
        offered = (login.password or "").encode()
    else:
        return False
    return hmac.compare_digest(offered, token.encode(errors="surrogateescape"))
