"""The connections to MongoDB and Redis, and what to say when they fail."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import pymongo
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError, ConnectionFailure, OperationFailure, PyMongoError

from core.errors import InputError, TrawlError
from core.settings import Settings, redact_url

if TYPE_CHECKING:
    from redis import Redis

Document = dict[str, Any]
T = TypeVar("T")

DUPLICATE_KEY = 11000
# Shutdowns, elections, lost cursors and a full disk: all pass by themselves or with an operator's help.
_PASSING = {6, 7, 43, 64, 89, 91, 175, 189, 237, 262, 9001, 10107, 11600, 11602, 13435, 13436, 14031}
_NOT_ALLOWED = {13, 18}
_NAMESPACE_EXISTS = 48
_ZSTD = {"wiredTiger": {"configString": "block_compressor=zstd"}}
_ESCAPING = "Characters such as @ : / # in a password must be percent-encoded."


class Store:
    """The connections to MongoDB and Redis. Each opens at first use. After a fork, make a new Store."""

    def __init__(self, settings: Settings, **client_options: Any) -> None:
        self.settings, self._client_options = settings, client_options

    @cached_property
    def db(self) -> "pymongo.database.Database[Document]":
        try:
            with warnings.catch_warnings(action="ignore"):  # they quote parts of the URL
                client: pymongo.MongoClient[Document] = pymongo.MongoClient(
                    self.settings.mongo_url,
                    journal=True,  # an acknowledged write survives kill -9
                    tz_aware=True,
                    serverSelectionTimeoutMS=5000,
                    connectTimeoutMS=5000,
                    appname="trawl",
                    **self._client_options,
                )
            return client.get_default_database("trawl")
        except (PyMongoError, ValueError, OSError) as error:
            if _is_dns_outage(error.__cause__ or error.__context__):
                raise ConnectionFailure(f"its name could not be looked up: {error}") from None
            raise InputError(
                f"TRAWL_MONGO_URL ({redact_url(self.settings.mongo_url)}) is not a usable MongoDB URL. "
                f"It should look like mongodb://user:password@host:27017/trawl. {_ESCAPING}"
            ) from None

    @cached_property
    def redis(self) -> "Redis":
        from redis import Redis  # commands that only read results never need it

        try:
            client = Redis.from_url(self.settings.redis_url, socket_connect_timeout=5, socket_timeout=15)
            pool = client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # an unknown option in the URL shows only here
            return client
        except (ValueError, TypeError):
            raise InputError(
                f"TRAWL_REDIS_URL ({redact_url(self.settings.redis_url)}) is not a usable Redis URL. "
                f"It should look like redis://:password@host:6379/0, or rediss:// for TLS. {_ESCAPING}"
            ) from None

    def retry(self, operation: Callable[[], T], *, whole: bool = False) -> T:
        """Run an operation that is safe to repeat. A `RetryingStore` repeats it until an outage is over.

        With `whole`, no call within it is repeated alone: a crash may have undone the unjournaled writes before that.
        """
        return operation()

    def unjournaled(self, name: str) -> Collection[Document]:
        """A collection for frequent writes whose loss in a crash costs only time."""
        return self.db.get_collection(name, write_concern=pymongo.WriteConcern(w=1, j=False))

    def journaled_later(self, name: str) -> Collection[Document]:
        """A collection for writes that a journaled one follows at once. Only a lone server then has both or neither."""
        servers = self.db.client.topology_description.server_descriptions().values()
        alone = {each.server_type_name for each in servers} == {"Standalone"}
        return self.unjournaled(name) if alone else self.db[name]

    def now(self) -> datetime:
        """MongoDB's clock, the only one that the ledger trusts."""
        moment: datetime = self.db.command("hello")["localTime"]
        return moment.replace(tzinfo=UTC)  # a command's reply ignores tz_aware

    def close(self) -> None:
        if "db" in self.__dict__:
            self.db.client.close()
        if "redis" in self.__dict__:
            self.redis.close()

    def explain(self, error: BaseException) -> TrawlError | None:
        """What to tell the user about an error from either server; None for any other error."""
        settings = self.settings
        if isinstance(error, PyMongoError):
            name, variable, external = "MongoDB", "TRAWL_MONGO_URL", settings.external_mongo
            refused = isinstance(error, OperationFailure) and error.code in _NOT_ALLOWED
        elif _from_redis(error):
            name, variable, external = "Redis", "TRAWL_REDIS_URL", settings.external_redis
            refused = type(error).__name__ in ("AuthenticationError", "NoPermissionError")
        else:
            return None
        cause = settings.redact(str(error)).split(" (configured timeouts")[0].split(", full error")[0][:300]
        if not external:
            return TrawlError(f"no database: Trawl's own {name} failed ({cause}). Its log is in {settings.logs}.")
        if refused:
            advice = f"Check the user and password in {variable}."
            return TrawlError(f"{name} at {redact_url(external)} refused the login. {advice}")
        return TrawlError(
            f"no database: cannot use {name} at {redact_url(external)} ({cause}). Check that it runs and "
            f"that this machine may reach it, or unset {variable} to let Trawl run its own."
        )


def _is_dns_outage(error: BaseException | None) -> bool:
    """Whether the lookup of a mongodb+srv:// name got no answer, as opposed to a no."""
    from dns import exception, resolver

    return isinstance(error, exception.Timeout | resolver.NoNameservers | resolver.NoResolverConfiguration)


def _from_redis(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] == "redis"


def is_outage(error: BaseException) -> bool:
    """Whether a server is away or full, as opposed to refusing what was asked of it."""
    if isinstance(error, BulkWriteError):
        faults = [*error.details.get("writeErrors", []), *error.details.get("writeConcernErrors", [])]
        return any(fault["code"] in _PASSING for fault in faults)
    if isinstance(error, OperationFailure):
        return error.code in _PASSING
    if _from_redis(error):
        from redis import exceptions

        away = exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError
        return isinstance(error, (*away, exceptions.OutOfMemoryError)) or "MISCONF" in str(error)
    return isinstance(error, ConnectionFailure)


def insert_new(collection: Collection[Document], documents: list[Document]) -> None:
    """Insert the documents whose keys are free, and leave the others as they are."""
    if documents:
        with unless_taken():
            collection.insert_many(documents, ordered=False)


@contextmanager
def unless_taken() -> Iterator[None]:
    """Let an unordered bulk write pass over the keys that are taken."""
    try:
        yield
    except BulkWriteError as error:
        faults = error.details["writeErrors"]
        if error.details.get("writeConcernErrors") or any(fault["code"] != DUPLICATE_KEY for fault in faults):
            raise


def create_collection(store: Store, name: str, *, sharded: bool = False) -> None:
    """Create a compressed collection if it is missing. Behind mongos, `sharded` spreads it by `_id`."""
    attempts: list[Document] = [{"storageEngine": _ZSTD}, {}]  # a hosted MongoDB may keep that choice to itself
    for options in attempts:
        try:
            store.db.create_collection(name, check_exists=False, **options)
            break
        except OperationFailure as error:
            if error.code == _NAMESPACE_EXISTS:
                break
            if not options or is_outage(error):
                raise
    if sharded and store.db.client.is_mongos:
        try:
            store.db.client.admin.command("shardCollection", f"{store.db.name}.{name}", key={"_id": "hashed"})
        except OperationFailure as error:
            if error.code != 13:  # a user who may not shard still gets a working collection
                raise
