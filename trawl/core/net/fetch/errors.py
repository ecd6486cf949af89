"""What the exceptions of requests, urllib3 and OpenSSL say about a site."""

import http.client
import ssl
from typing import Any

import urllib3

from trawl.core.net.failures import Failure, Stage
from trawl.core.net.fetch.transport import Exchange
from trawl.core.outcomes import Outcome

NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError, http.client.HTTPException)
CLOSED_EARLY = "the connection was closed before the response was whole"
_NO_ISSUER = (2, 20, 21)  # OpenSSL's codes


class UnknownIssuer(Failure):
    """The server's certificates lead to no root, perhaps because it left one out."""


class TurnedAway(Failure):
    """The server ended the connection, perhaps because it wants a client certificate."""


def to_failure(error: BaseException, exchange: Exchange, late: str) -> Failure:
    """Turn a library's error into the site's verdict. `late` is the reason if time ran out."""
    if isinstance(error, Failure) and not exchange.expired:
        return error
    causes = [error]
    for each in causes:
        inner = (*each.args, getattr(each, "reason", None), each.__cause__)
        causes += [cause for cause in inner if isinstance(cause, BaseException) and cause not in causes]

    def among(*kinds: type[BaseException]) -> Any:
        return next((cause for cause in causes if isinstance(cause, kinds)), None)

    kind = Failure
    if exchange.expired or among(TimeoutError, urllib3.exceptions.ReadTimeoutError):
        outcome, reason = Outcome.TIMEOUT, late
    elif found := among(ssl.SSLCertVerificationError):
        outcome, reason = Outcome.TLS_ERROR, f"bad certificate: {found.verify_message} (--ca-file adds a root)"
        kind = UnknownIssuer if found.verify_code in _NO_ISSUER else Failure
    elif among(ConnectionResetError, BrokenPipeError, ssl.SSLEOFError):
        kind, outcome, reason = TurnedAway, Outcome.RESET, CLOSED_EARLY
    elif (found := among(ssl.SSLError)) and not exchange.connection:
        outcome, reason = Outcome.TLS_ERROR, f"no TLS handshake: {str(found.reason).lower().replace('_', ' ')}"
        kind = TurnedAway
    elif among(http.client.HTTPException, ValueError):  # its text may quote a header that was to be sent
        outcome, reason = Outcome.NOT_HTTP, f"not valid HTTP ({type(causes[-1]).__name__})"
    else:
        kind, outcome, reason = TurnedAway, Outcome.RESET, str(causes[-1])[:200]
    return kind(outcome, Stage.RESPONSE, reason)
