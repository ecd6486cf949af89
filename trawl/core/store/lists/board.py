"""Where each census worker posts its latest report, and reads the others'. Timed by Redis's clock."""

import json
import os
import secrets
import socket
from typing import Any

from trawl.core.store.connections import Store

LEASE_SECONDS = 5.0  # a report that is not renewed in this time is a dead worker's
_KEY = "trawl:board"
_POST = """
local clock = redis.call('TIME')
redis.call('HSET', KEYS[1], ARGV[1], string.format('%s.%06d %s', clock[1], tonumber(clock[2]), ARGV[2]))
return redis.call('HGETALL', KEYS[1])
"""


def new_name() -> str:
    return f"{_of_process(os.getpid())}{secrets.token_hex(6)}"


def post(store: Store, name: str, report: Any) -> tuple[float, dict[str, Any]]:
    """Post a report. Returns the time, and the others' reports as they were at that very moment."""
    redis: Any = store.redis
    fields = redis.eval(_POST, 1, _KEY, name, json.dumps(report))
    posted = {key.decode(): value.split(b" ", 1) for key, value in zip(fields[::2], fields[1::2], strict=True)}
    now = float(posted.pop(name)[0])
    live = {key: json.loads(text) for key, (at, text) in posted.items() if abs(now - float(at)) < LEASE_SECONDS}
    if dead := posted.keys() - live.keys():
        leave(store, *dead)
    return now, live


def leave(store: Store, *names: str) -> None:
    store.redis.hdel(_KEY, *names)


def forget(store: Store, pid: int) -> None:
    """Take down the reports of a dead process on this machine, which would hold up newcomers until they lapse."""
    if names := [name.decode() for name, _ in store.redis.hscan_iter(_KEY, f"{_of_process(pid)}*")]:
        leave(store, *names)


def _of_process(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}:"
