"""What a view may ask of the app that serves it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from flask import current_app

from trawl.core.store import schema
from trawl.core.store.connections import Store
from trawl.core.store.status.survey import Survey
from trawl.web.peers import Endpoint
from trawl.web.tasks import Tasks

if TYPE_CHECKING:
    from trawl.web.public import Public


@dataclass
class Context:
    store: Store
    allow_private: bool
    listens_on: Endpoint | None = None
    prepared: bool = False
    survey: Survey = field(default_factory=Survey)
    tasks: Tasks = field(default_factory=Tasks)
    public: "Public | None" = None  # in the app of `serve --public`


def context() -> Context:
    found: Context = current_app.extensions["trawl"]
    return found


def store() -> Store:
    """The store of all threads. Its format is checked at first use, so that the app starts while MongoDB is away."""
    found = context()
    if not found.prepared:
        schema.prepare(found.store)
        found.prepared = True
    return found.store


def allow_private() -> bool:
    """Whether a URL that arrives in a request may lead to a loopback or private address."""
    return context().allow_private
