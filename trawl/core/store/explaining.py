"""What to tell the user about an error from MongoDB or Redis."""

import re

from pymongo.errors import (
    BulkWriteError,
    ConnectionFailure,
    NotPrimaryError,
    OperationFailure,
    PyMongoError,
    ServerSelectionTimeoutError,
)

from trawl.core.errors import TrawlError
from trawl.core.settings import Settings, redact_url

UNAUTHORIZED, LOGIN_FAILED, OUT_OF_DISK_SPACE = 13, 18, 14031
_DRIVER_DETAILS = re.compile(r" \(configured timeouts|, full error|, Timeout: | to execute command")
_ABSENT = "no database: cannot use {server} ({cause}). {advice}"
_FAILED_REQUEST = "{server} failed a request ({cause}). {its_log}"
_BAD_LOGIN = "{server} refused the login. Check the user and password in {variable}."
_NO_RIGHTS = "{server} does not allow what Trawl needs ({cause}). Check the rights of the user in {variable}."
_FULL_DISK = "the database's disk is full ({cause}). Make room on it, for instance with `trawl delete RUN`."
_NO_PRIMARY = "{server} has no primary, so it takes no writes. Check that most of its members run."
_REPLICA = "{server} is a read-only replica. Set {variable} to the primary."
_CLUSTER = "{server} is a cluster, which Trawl cannot use. Set {variable} to a Redis without cluster mode."


def explain(settings: Settings, error: BaseException) -> TrawlError | None:
    """The cause and its cure; None for an error that comes from neither server."""
    if isinstance(error, BulkWriteError):  # its own text says only that something failed
        first = [*error.details["writeErrors"], *error.details["writeConcernErrors"]][0]
        error = OperationFailure(first["errmsg"], first["code"])
    cause = _DRIVER_DETAILS.split(settings.redact(str(error)))[0][:300]
    if isinstance(error, PyMongoError):
        name, variable, external = "MongoDB", "TRAWL_MONGO_URL", settings.external_mongo
        message = _of_mongodb(error, cause)
    elif is_from_redis(error):
        name, variable, external = "Redis", "TRAWL_REDIS_URL", settings.external_redis
        message = _of_redis(error)
    else:
        return None
    if external:
        server, its_log = f"{name} at {redact_url(external)}", "Its log may say more."
        advice = f"Check that it runs and that this machine may reach it, or unset {variable} to let Trawl run its own."
    else:
        server, its_log = f"Trawl's own {name}", f"Its log is in {settings.logs}."
        advice = its_log
    return TrawlError(message.format(server=server, cause=cause, variable=variable, its_log=its_log, advice=advice))


def is_from_redis(error: BaseException) -> bool:
    """Whether redis-py raised it. Commands that only read results never import that."""
    return type(error).__module__.partition(".")[0] == "redis"


def _of_mongodb(error: PyMongoError, cause: str) -> str:
    code = error.code if isinstance(error, OperationFailure) else None
    if code == LOGIN_FAILED or (code == UNAUTHORIZED and "requires authentication" in cause):
        return _BAD_LOGIN
    if code == UNAUTHORIZED:
        return _NO_RIGHTS
    if code == OUT_OF_DISK_SPACE:
        return _FULL_DISK
    if isinstance(error, NotPrimaryError) and "not primary" in cause:
        return _REPLICA
    if isinstance(error, ServerSelectionTimeoutError) and cause.startswith("No ") and "primary" in cause.lower():
        return _NO_PRIMARY
    return _ABSENT if isinstance(error, ConnectionFailure) else _FAILED_REQUEST


def _of_redis(error: BaseException) -> str:
    from redis import exceptions

    if isinstance(error, exceptions.AuthenticationError):
        return _BAD_LOGIN
    if isinstance(error, exceptions.NoPermissionError):
        return _NO_RIGHTS
    if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError):
        return _REPLICA
    of_a_cluster = exceptions.ClusterError, exceptions.ClusterCrossSlotError, exceptions.MovedError
    if isinstance(error, of_a_cluster) or "cluster mode" in str(error):
        return _CLUSTER
    return _ABSENT if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError) else _FAILED_REQUEST
