"""The retry worker's part in schedules: it leases each that has a step to take, and has a child process take it.

Reading a list of millions or comparing two runs takes minutes and memory, and a sweep must take neither.
"""

import logging
import os
import subprocess

from trawl.core.store.connections import Store
from trawl.core.store.schedules import leases
from trawl.core.store.schedules.leases import Lease
from trawl.deploy import programs

log = logging.getLogger(__name__)

MAX_CHILDREN = 4
SERVER_AWAY = os.EX_TEMPFAIL  # a child's exit status when it is not to blame


class Dispatcher:
    def __init__(self) -> None:
        self._children: dict[Lease, subprocess.Popen[bytes]] = {}

    def sweep(self, store: Store) -> None:
        now = store.now()
        for lease, child in list(self._children.items()):
            if child.poll() is not None:
                leases.release(store, lease, crashed=child.returncode not in (0, SERVER_AWAY))
                del self._children[lease]
            elif not leases.renew(store, lease, now):
                log.info("schedule %s was removed, or is tended elsewhere", lease.name)
                child.kill()
        for name in leases.ready(store, now):
            if len(self._children) < MAX_CHILDREN and (taken := leases.take(store, name, now)):
                argv = [*programs.PYTHON_MODULE, "trawl", "schedule", "tend", name, taken.token, str(os.getpid())]
                environment = os.environ | {programs.SUPERVISED: "1"}
                self._children[taken] = subprocess.Popen(argv, stdin=subprocess.DEVNULL, env=environment)

    def close(self, store: Store) -> None:
        """Stop the children, and let another retry worker take over at once."""
        for child in self._children.values():
            child.terminate()
        for child in self._children.values():
            child.wait()
        for lease in self._children:
            leases.release(store, lease)
