"""How an attempt to reach a site fails."""

import errno
import os
from enum import IntEnum

from trawl.core.outcomes import Outcome

NO_CERTIFICATE_STATUSES = (400, 496)  # nginx lets the handshake end without one, and then refuses the request
_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EAGAIN}
_OUTCOMES = {errno.ECONNREFUSED: Outcome.REFUSED, errno.ECONNRESET: Outcome.RESET, errno.ETIMEDOUT: Outcome.TIMEOUT}


class Stage(IntEnum):
    """How far an attempt got. Of two failures, the further one is reported."""

    NAME = 0
    NO_ADDRESS = 1
    GUARD = 2
    CONNECT = 3
    HANDSHAKE = 4
    REQUEST = 5
    RESPONSE = 6


class Failure(Exception):
    """The site's verdict. It becomes a result, and never fails a batch."""

    def __init__(self, outcome: Outcome, stage: Stage, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.stage = stage
        self.reason = reason


class CertificateWanted(Failure):
    REASON = "the server wants a client certificate"

    def __init__(self) -> None:
        super().__init__(Outcome.TLS_ERROR, Stage.REQUEST, self.REASON)


class Starved(Exception):
    """This machine ran out of descriptors, ports or buffers. It says nothing about the site."""


def not_connected(address: str, number: int) -> Failure | Starved:
    """What the errno of a connection that did not open means."""
    ipv6 = ":" in address
    if number in _SHORTAGES or (number == errno.EADDRNOTAVAIL and not ipv6):
        return Starved(os.strerror(number))
    hint = " (this machine may have no IPv6)" if ipv6 and number not in _OUTCOMES else ""
    return Failure(_OUTCOMES.get(number, Outcome.UNREACHABLE), Stage.CONNECT, f"{address}: {os.strerror(number)}{hint}")
