"""Sessions for the terminal: they say what takes long, and Ctrl-C cannot interrupt their clean-up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from trawl.cli.messages import say
from trawl.operations import session
from trawl.operations.session import Session as Session


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore signals for the block. A second Ctrl-C in the middle of a clean-up would leave processes behind."""
    numbers = (
        (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    )
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


_HOOKS = session.Hooks(say, uninterrupted)
connected = partial(session.connected, hooks=_HOOKS)
local_servers = partial(session.local_servers, hooks=_HOOKS)
