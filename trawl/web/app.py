"""Puts the web app together."""

from importlib import import_module

from flask import Flask

from core.store.connections import Store
from trawl.web import access, api, errors
from trawl.web.context import Context

# Each of these modules has a `blueprint`, which carries its own URL prefix.
BLUEPRINTS = [
    "trawl.web.overview",
    "trawl.web.dashboard",
    "trawl.web.metrics",
    "trawl.web.health",
]
MAX_BODY_BYTES = 16 * 2**20


def create_app(store: Store, *, allow_private: bool = False) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.extensions["trawl"] = Context(store, allow_private)
    app.before_request(access.check_request)
    app.after_request(access.add_security_headers)
    app.register_error_handler(Exception, errors.answer)
    for module in BLUEPRINTS:
        app.register_blueprint(import_module(module).blueprint)
    api.mount(app)
    return app
