"""The real rq-dashboard at /rq, fitted to JSON jobs, to the ledger, and to text that comes from other people."""

import html
import json
import re
import secrets
from typing import Any

import rq.serializers
from flask import Blueprint, Flask, Response, redirect, request
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue
from rq import Worker
from rq.exceptions import NoSuchJobError
from rq.job import Job
from rq_dashboard import web
from werkzeug.exceptions import MethodNotAllowed, NotFound

from trawl.core.settings import redact_url
from trawl.core.store.connections import Store
from trawl.core.store.queue import dead_letters
from trawl.core.store.queue.presence import QUEUES
from trawl.operations.requeue import requeue_batch, requeue_queue
from trawl.web import access, errors
from trawl.web.context import store

NAME = "rq_dashboard"
POLL_MS = 2000
_NUMBER = r"[1-9][0-9]{0,5}"
# rq-dashboard writes some of these into a script as they are, and fails on others.
_ARGUMENTS = {
    "instance_number": "0",
    "registry_name": "queued|started|finished|failed|deferred|scheduled|canceled",
    "order": "asc|dsc",
    "page": _NUMBER,
    "per_page": _NUMBER,
}
# Its pages print their JSON as HTML, but for these fields.
_ESCAPED_BY_PAGE = {"list_jobs": {"description", "exc_info"}, "list_workers": {"description"}}

blueprint = Blueprint("dashboard", __name__)


class _Worker(Worker):
    def get_current_job(self) -> Job | None:
        """One job that was deleted while it ran must not take the whole page of workers with it."""
        try:
            return super().get_current_job()
        except NoSuchJobError:
            return None


@blueprint.record_once
def _mount(state: BlueprintSetupState) -> None:
    app = state.app
    assert isinstance(app, Flask)
    shared: Store = app.extensions["trawl"].store
    # Most of its views fetch jobs without naming a serializer, and nothing from Redis may be unpickled.
    rq.serializers.PickleSerializer = web.config.serializer = rq.serializers.JSONSerializer  # type: ignore[assignment]
    app.redis_conn = shared.redis  # type: ignore[attr-defined]
    external = shared.settings.external_redis
    app.config["RQ_DASHBOARD_REDIS_URL"] = (redact_url(external) if external else "Trawl's own Redis",)  # a label
    app.config["RQ_DASHBOARD_POLL_INTERVAL"] = POLL_MS
    app.register_blueprint(web.blueprint, url_prefix="/rq")
    app.add_url_rule("/static/favicon.ico", view_func=web.favicon)
    app.before_request_funcs[NAME] = [_check]  # in place of its own, which connects afresh for each request
    app.after_request_funcs[NAME] = [_finish]
    views = app.view_functions
    views[f"{NAME}.requeue_job_view"] = _requeue
    views[f"{NAME}.requeue_all"] = _requeue_all
    app.error_handler_spec[NAME][None][NoSuchJobError] = _job_is_gone
    web.Worker = _Worker


def _check() -> ResponseReturnValue | None:
    arguments = request.view_args or {}
    for name, value in arguments.items():
        if name != "filename" and not re.fullmatch(_ARGUMENTS.get(name, r"[\w.-]+"), str(value)):
            raise NotFound
    if request.endpoint == f"{NAME}.jobs_overview" and arguments["queue_name"] is None:  # we have no "default" queue
        return redirect(f"{request.path}/{QUEUES[0]}/queued/8/asc/1")
    return None


def _requeue(job_id: str) -> dict[str, Any]:
    dead_letters.absorb(store())  # the job may have failed so lately that the ledger has not heard
    batch = dead_letters.batch_of(job_id) or (store().db.batches.find_one({"job": job_id}, ["_id"]) or {}).get("_id")
    return {"status": "OK", "count": requeue_batch(store(), batch) if batch else 0}


def _requeue_all(queue_name: str) -> dict[str, Any]:
    if request.method != "POST":
        raise MethodNotAllowed(["POST"])
    dead_letters.absorb(store())
    return {"status": "OK", "count": requeue_queue(store(), queue_name)}


def _job_is_gone(_error: Exception) -> ResponseReturnValue:
    return errors.answer(NotFound("That job has finished, or been requeued. The overview at / shows its run."))


def _finish(response: Response) -> Response:
    view = (request.endpoint or "").rpartition(".")[2]
    if response.status_code != 200 or response.direct_passthrough:
        return response
    if response.is_json:
        response.set_data(json.dumps(_as_text(response.get_json(), _ESCAPED_BY_PAGE.get(view, set()))))
    else:
        # Only its one inline script may run. That compiles templates, so it needs eval.
        nonce = secrets.token_urlsafe(12)
        page = response.get_data(as_text=True)
        page = page.replace('<script type="text/javascript">', f'<script nonce="{nonce}">', 1)
        page = page.replace("</body>", '<script src="/static/dashboard.js"></script></body>')
        response.set_data(page.replace('class="navbar-brand">', 'class="navbar-brand" href="/">&larr; Trawl · ', 1))
        policy = access.HEADERS["Content-Security-Policy"]
        response.headers["Content-Security-Policy"] = f"{policy}; script-src 'self' 'unsafe-eval' 'nonce-{nonce}'"
    return response


def _as_text(value: Any, spared: set[str], field: str = "") -> Any:
    """Have each string escaped exactly once by the time that it is shown."""
    if isinstance(value, dict):
        return {html.escape(name): _as_text(item, spared, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item, spared, field) for item in value]
    if not isinstance(value, str):
        return value
    text = html.unescape(value) if field == "exc_info" else value  # stored escaped, for a dashboard run on its own
    return text if field in spared else html.escape(text)
