"""The politeness limiter: gives out slots for requests to a site, across workers and runs, by Redis's clock."""

from contextlib import suppress
from typing import Any, NamedTuple

from redis import RedisError

from trawl.core.store.connections import Store

HOLD_SECONDS = 10  # a slot that is not renewed lapses, as when its worker is killed

_PRELUDE = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local state, holders, me = KEYS[1], KEYS[2], ARGV[1]
local function get(name) return tonumber(redis.call('HGET', state, name) or 0) end
local function set(name, value) redis.call('HSET', state, name, string.format('%.6f', value)) end
local function raise(name, value) set(name, math.max(get(name), value)) end
local function keep() redis.call('EXPIRE', state, 7200) redis.call('EXPIRE', holders, 7200) end
"""
# The first to be refused is the heir, and goes next: so a run without a delay cannot starve one with.
_TAKE = """
local delay, width, hold = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
if get('slow_until') > now then delay = math.max(delay, get('slow')) end
redis.call('ZREMRANGEBYSCORE', holders, 0, now)
redis.call('ZREM', holders, me)
local held = redis.call('ZCARD', holders)
if delay > 0 or (held > 0 and get('alone') > 0) then width = 1 end
local wait = math.max(get('free'), get('ended') + delay) - now
if held >= width then wait = math.max(wait, 0.01, math.min(delay, 0.1)) end
local heir = get('heir_until') > now and redis.call('HGET', state, 'heir')
if heir and heir ~= me then wait = math.max(wait, 0.01) end
if wait > 0 then
    if not heir or heir == me then
        redis.call('HSET', state, 'heir', me)
        set('heir_until', now + math.min(wait, 0.5) + 0.25)
        keep()
    end
    return {string.format('%.6f', wait), 0}
end
redis.call('HDEL', state, 'heir_until')
set('alone', delay)
redis.call('ZADD', holders, now + hold, me)
keep()
return {'0', delay > 0 and 1 or 0}
"""
_END = "redis.call('ZREM', holders, me) set('ended', now) raise('free', now + tonumber(ARGV[2])) keep()"
_RENEW = "redis.call('ZADD', holders, 'XX', now + tonumber(ARGV[2]), me)"
_PAUSE = "raise('free', now + tonumber(ARGV[2])) keep()"
# Requests that were under way together are refused together, and count once.
_BACK_OFF = """
if get('backed_until') <= now then
    set('backed', math.min(math.max(2 * get('backed'), tonumber(ARGV[2])), tonumber(ARGV[3])))
    set('backed_until', now + get('backed'))
    raise('free', get('backed_until'))
    keep()
end
"""
_FORGIVE = "if get('backed_until') <= now then redis.call('HDEL', state, 'backed') end"
_SLOW = "set('slow', tonumber(ARGV[2])) set('slow_until', now + tonumber(ARGV[3])) keep()"


class SiteSlot(NamedTuple):
    site: str
    holder: str  # any text that is unique in the fleet
    delay: float  # nobody begins another request for this long after its release


class PolitenessLimiter:
    def __init__(self, store: Store) -> None:
        self._store = store
        sources = _TAKE, _END, _RENEW, _PAUSE, _BACK_OFF, _FORGIVE, _SLOW
        self._scripts = {source: store.redis.register_script(_PRELUDE + source) for source in sources}

    def take(self, slot: SiteSlot, width: int) -> tuple[float, bool]:
        """Try for a slot. Returns the seconds to wait, 0 if it was given; and whether it serves one request only."""
        wait, paced = self._store.retry(lambda: self._call(_TAKE, *slot, width, HOLD_SECONDS))
        return float(wait), bool(paced)

    def release(self, slot: SiteSlot) -> None:
        self._store.retry(lambda: self._call(_END, *slot))

    def renew(self, slots: list[SiteSlot], *, last: bool) -> None:
        """Extend the slots, or with `last` release them. Without Redis they lapse by themselves."""
        with suppress(RedisError):
            for site, holder, delay in slots:
                self._call(_END if last else _RENEW, site, holder, delay if last else HOLD_SECONDS)

    def pause(self, site: str, seconds: float) -> None:
        self._store.retry(lambda: self._call(_PAUSE, site, "", seconds))

    def back_off(self, site: str, first: float, most: float) -> None:
        self._store.retry(lambda: self._call(_BACK_OFF, site, "", first, most))

    def forgive(self, site: str) -> None:
        """Have the next `back_off` begin with its shortest pause."""
        self._store.retry(lambda: self._call(_FORGIVE, site, ""))

    def slow(self, site: str, delay: float, lasting: float) -> None:
        """For `lasting` seconds, have everyone go one at a time, with at least `delay` between."""
        self._store.retry(lambda: self._call(_SLOW, site, "", delay, lasting))

    def _call(self, source: str, site: str, *arguments: str | float) -> Any:
        return self._scripts[source]([f"trawl:site:{site}", f"trawl:holders:{site}"], arguments)
