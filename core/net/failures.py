"""How an attempt to reach a site fails."""

from enum import IntEnum

from core.outcomes import Outcome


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


class Starved(Exception):
    """This machine ran out of descriptors, ports or buffers. It says nothing about the site."""
