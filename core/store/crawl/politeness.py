"""Whose turn it is at a site, across the fleet and across runs. Timed by Redis's clock."""

from typing import Any, NamedTuple

from core.store.connections import Store

HOLD_SECONDS = 10  # a turn that is not renewed lapses, as when its worker is killed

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
_SLOW = "set('slow', tonumber(ARGV[2])) set('slow_until', now + tonumber(ARGV[3])) keep()"


class Answer(NamedTuple):
    wait: float  # 0 if the turn is now the holder's; else the seconds after which to ask again
    paced: bool  # the turn is for one request only: there is a delay, or the site has been slowed


class PolitenessLimiter:
    """`holder` is any text that is unique in the fleet."""

    def __init__(self, store: Store) -> None:
        sources = (_TAKE, _END, _RENEW, _PAUSE, _SLOW)
        self._scripts: dict[str, Any] = {each: store.redis.register_script(_PRELUDE + each) for each in sources}

    def take(self, site: str, holder: str, delay: float, width: int) -> Answer:
        wait, paced = self._call(_TAKE, site, holder, delay, width, HOLD_SECONDS)
        return Answer(float(wait), bool(paced))

    def end(self, site: str, holder: str, delay: float) -> None:
        """The response has ended. Nobody begins another request for `delay` seconds."""
        self._call(_END, site, holder, delay)

    def renew(self, site: str, holder: str) -> None:
        self._call(_RENEW, site, holder, HOLD_SECONDS)

    def pause(self, site: str, seconds: float) -> None:
        self._call(_PAUSE, site, "", seconds)

    def slow(self, site: str, delay: float, lasting: float) -> None:
        """For `lasting` seconds, everyone goes one at a time, with at least `delay` between."""
        self._call(_SLOW, site, "", delay, lasting)

    def _call(self, source: str, site: str, *arguments: str | float) -> Any:
        return self._scripts[source]([f"trawl:site:{site}", f"trawl:holders:{site}"], arguments)
