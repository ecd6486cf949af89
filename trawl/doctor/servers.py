"""Checks of MongoDB and Redis, and of the work that they hold. They change nothing."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pymongo.errors import OperationFailure
from redis import ResponseError

from trawl.core.errors import TrawlError
from trawl.core.store import runs, schema, space
from trawl.core.store.connections import Store
from trawl.core.store.queue import presence
from trawl.core.store.status.schedules import of_schedules
from trawl.core.store.status.survey import Survey
from trawl.core.text import by_reason, counted, timestamp
from trawl.deploy.servers import OLDEST
from trawl.deploy.web_address import is_loopback
from trawl.doctor import Diagnosis, machine

_SECURING = "Require a password, and admit only the fleet's machines: see docs/tasks/deploy.md."


def check(store: Store) -> Iterator[Diagnosis]:
    settings = store.settings
    found = [*_guarded(store, "MongoDB", _mongodb), *_guarded(store, "Redis", _redis)]
    yield from found
    if bool(settings.external_mongo) != bool(settings.external_redis):
        missing = "TRAWL_REDIS_URL" if settings.external_mongo else "TRAWL_MONGO_URL"
        message = f"{missing} is not set, so this machine shares only one of the two servers"
        yield Diagnosis("fleet", "warning", message, "Set both URLs, the same on every machine; or neither.")
    if all(each.level != "failed" for each in found):
        yield from _guarded(store, "fleet", _fleet)
        yield from _guarded(store, "schedules", _schedules)


def _guarded(store: Store, name: str, checks: Callable[[Store], Iterator[Diagnosis]]) -> Iterator[Diagnosis]:
    try:
        yield from checks(store)
    except Exception as error:
        explained = error if isinstance(error, TrawlError) else store.explain(error)
        if explained is None:
            raise
        yield failure(name, explained)


def failure(name: str, error: TrawlError) -> Diagnosis:
    """Turn an error into a finding. Trawl's errors end with what to do about them."""
    message, *advice = re.split(
        r"(?:\. |\n)(?=Check |It should |Its log |Set |Run |Upgrade |Make )", str(error), maxsplit=1
    )
    return Diagnosis(name, "failed", message.removeprefix("no database: "), *advice or ["Mend that, and try again."])


def _mongodb(store: Store) -> Iterator[Diagnosis]:
    schema.stored_format(store)
    store.check_mongodb()
    external = store.settings.external_mongo
    yield _release("MongoDB", store.db.client.server_info()["version"], OLDEST["mongod"], external)
    if external and any(port and not is_loopback(host) for host, port in store.db.client.nodes):
        with suppress(OperationFailure):
            if not store.db.command("connectionStatus")["authInfo"]["authenticatedUsers"]:
                yield Diagnosis(
                    "MongoDB", "warning", "it admits this machine over the network without a login", _SECURING
                )
    if external and (free := space.free_bytes(store)) is not None:
        yield machine.room(free, "for MongoDB")
    yield _descriptors(store)
    before = time.time()
    theirs = store.now().timestamp()
    yield machine.clock(min(max(theirs, before), time.time()) - theirs, "MongoDB")


def _descriptors(store: Store) -> Diagnosis:
    admin = store.db.client.admin
    try:
        limit, server = admin.command("hostInfo")["extra"]["maxOpenFiles"], admin.command("serverStatus")
        used = server["wiredTiger"]["connection"]["files currently open"] + server["connections"]["current"]
    except (OperationFailure, KeyError):  # a user who may not ask, a router, or a system that does not say
        return Diagnosis("MongoDB", "ok", "it does not say how many descriptors it has, so they were not checked")
    return machine.mongodb_descriptors(used, limit, own=not store.settings.external_mongo)


def _redis(store: Store) -> Iterator[Diagnosis]:
    redis: Any = store.redis
    store.check_redis()
    try:
        info = redis.info()
    except ResponseError:  # INFO is denied to this user, or renamed; Trawl works without it
        info = {}
        unchecked = "its version, eviction policy and number of clients"
        yield Diagnosis("Redis", "ok", f"it answers, but refuses INFO to this user, so could not check {unchecked}")
    else:
        yield _release("Redis", str(info["redis_version"]), OLDEST["redis-server"], store.settings.external_redis)
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        message = f"it evicts keys when full ({info['maxmemory_policy']}), which makes workers and jobs vanish"
        yield Diagnosis("Redis", "warning", message, "Set `maxmemory-policy noeviction` in redis.conf.")
    login = redis.get_connection_kwargs()
    if not is_loopback(login.get("host", "localhost")) and not login.get("password"):
        yield Diagnosis("Redis", "warning", "it admits this machine over the network without a password", _SECURING)
    if info.get("connected_clients", 0) > 0.8 * info.get("maxclients", float("inf")):
        message = f"it has {info['connected_clients']:,} clients of at most {info['maxclients']:,}"
        yield Diagnosis("Redis", "warning", message, "Raise `maxclients` in redis.conf, and its descriptor limit.")


def _release(name: str, version: str, oldest: tuple[int, int], external: str | None) -> Diagnosis:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < oldest:
        return Diagnosis(name, "failed", f"{version} is too old", f"Upgrade it to {oldest[0]}.{oldest[1]} or newer.")
    return Diagnosis(name, "ok", f"{version} answers" + ("" if external else " (Trawl's own)"))


def _fleet(store: Store) -> Iterator[Diagnosis]:
    if schema.stored_format(store) not in (None, schema.FORMAT) and (earlier := schema.workers_in_redis(store)):
        raise schema.InUse(earlier)
    alive = presence.workers(store)
    machines = counted(len({worker.machine for worker in alive}), "machine")
    yield Diagnosis("fleet", "ok", f"{counted(len(alive), 'worker')} on {machines}" if alive else "no workers are up")
    for trouble in presence.strangers(store, alive):
        yield Diagnosis("fleet", "warning", trouble, "Set both URLs, the same on every machine.")
    # A run's lasting warnings are about its sites, and not about the fleet.
    troubles = (
        (run.name, [*status.waiting, *(each for each in status.warnings if each not in run.warnings)])
        for run, status in Survey().runs(store)
        if run.state in runs.ACTIVE
    )
    for trouble, names in by_reason(troubles):
        yield Diagnosis("fleet", "warning", f"{names}: {trouble}", "See docs/tasks/troubleshoot.md.")


def _schedules(store: Store) -> Iterator[Diagnosis]:
    if not (found := of_schedules(store)):
        return
    troubles = [f"{each.name}: {warning}" for each in found for warning in each.warnings]
    for trouble in troubles:
        yield Diagnosis("schedules", "warning", trouble, "See docs/tasks/troubleshoot.md.")
    if not presence.retry_workers(store):
        message = f"no retry worker is alive to start {counted(len(found), 'schedule')}"
        yield Diagnosis("schedules", "warning", message, "Run `trawl up`, which leaves one running.")
    elif not troubles:
        first = min(found, key=lambda each: each.next_at)
        message = f"{counted(len(found), 'schedule')}; the next is {first.name}, at {timestamp(first.next_at)}"
        yield Diagnosis("schedules", "ok", message)
