"""`/healthz`. It needs no token, so it tells nothing but whether the two servers answer."""

from collections.abc import Callable

from flask import Blueprint

from trawl.web.context import context, store

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def healthz() -> tuple[dict[str, str | bool], int]:
    mongodb = _answers(lambda: store().now())
    redis = _answers(lambda: context().store.check_redis())
    healthy = mongodb and redis
    return {"status": "ok" if healthy else "unavailable", "mongodb": mongodb, "redis": redis}, 200 if healthy else 503


def _answers(ask: Callable[[], object]) -> bool:
    try:
        ask()
    except Exception:
        return False
    return True
