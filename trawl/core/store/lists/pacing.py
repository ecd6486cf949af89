"""Rates that hold across the fleet, timed by Redis's clock."""

from typing import Any

from trawl.core.store.connections import Store

_RESERVE = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local turn = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0))
local free = turn + tonumber(ARGV[1])
redis.call('SET', KEYS[1], string.format('%.6f', free), 'EX', math.ceil(free - now) + 60)
return string.format('%.6f', turn - now)
"""


def reserve(store: Store, name: str, seconds: float) -> float:
    """Book the next `seconds` of the named timeline, and return how long until that stretch begins."""
    redis: Any = store.redis
    return float(store.retry(lambda: redis.eval(_RESERVE, 1, f"trawl:pace:{name}", seconds)))
