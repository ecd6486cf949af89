"""Turns whatever a view raises into an answer: `{code, message}` in the API, a page for a browser, or plain text."""

import json
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from flask import request
from werkzeug import Response
from werkzeug.exceptions import (
    BadRequest,
    Conflict,
    HTTPException,
    InternalServerError,
    RequestEntityTooLarge,
    ServiceUnavailable,
)

from trawl.analysis.masking import mask
from trawl.core.errors import InputError, StateError, TrawlError
from trawl.core.store.connections import is_outage
from trawl.operations.remote import BadValues
from trawl.web.context import context
from trawl.web.rendering import render, wants_a_page

log = logging.getLogger(__name__)


class Invalid(BadRequest):
    """A request with bad fields. `details` has the complaints about each."""

    def __init__(self, details: Any) -> None:
        super().__init__("; ".join(_complaints(details, ""))[:1000])
        self.details = details


def _complaints(details: Any, path: str) -> Iterator[str]:
    if isinstance(details, Mapping):
        for name, inner in details.items():
            yield from _complaints(inner, path if name == "_schema" else f"{path}.{name}".lstrip("."))
    else:
        yield from (f"{path}: {each}" if path else str(each) for each in details)


def answer(error: Exception) -> Response:
    """The response for an error. An HTTPException with a `details` attribute has that in its JSON too."""
    refusal = _as_refusal(error)
    response = refusal.get_response()
    if refusal.response is not None:
        return response
    message = mask(refusal.description or refusal.name)
    if request.path.startswith("/api/") or request.path.endswith(".json") or request.path == "/healthz":
        details = getattr(refusal, "details", None)
        body = {"code": response.status_code, "message": message} | ({"details": details} if details else {})
        response.set_data(json.dumps(body))
        response.content_type = "application/json"
    elif wants_a_page() and refusal.code != 401:
        response.set_data(render("error.html", refusal=refusal, message=message))
        response.content_type = "text/html; charset=utf-8"
        if refusal.code == 503 and request.method == "GET" and "Retry-After" in response.headers:
            response.headers["Refresh"] = response.headers["Retry-After"]
    else:
        response.set_data(f"{response.status_code} {refusal.name}: {message}\n".encode(errors="backslashreplace"))
        response.content_type = "text/plain; charset=utf-8"
    return response


def _as_refusal(error: Exception) -> HTTPException:
    if isinstance(error, RequestEntityTooLarge):
        limit = f"{(request.max_content_length or 0) >> 20} MiB"
        return RequestEntityTooLarge(f"A request may have {limit}. Pack a list with gzip, or use the command line.")
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, BadValues):
        return Invalid({keyword: [cause] for keyword, cause in error.causes.items()})
    if isinstance(error, InputError):
        return BadRequest(str(error))
    if isinstance(error, StateError):
        return Conflict(f"{error}.")
    if isinstance(error, TrawlError):
        return ServiceUnavailable(str(error))
    explained = context().store.explain(error)
    if not is_outage(error):
        log.error("%s %r failed", request.method, request.path, exc_info=error)
    if explained and context().public:  # the explanation names the server
        return ServiceUnavailable("The database cannot answer this now. Ask again shortly.", retry_after=10)
    if explained:
        return ServiceUnavailable(str(explained))
    return InternalServerError("Trawl failed to answer this. The web app's log has the cause.")
