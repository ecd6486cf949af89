"""How a view finds its run, and asks questions of it. In the public app, both keep to what is published."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from time import monotonic
from typing import Any, TypeVar

from flask import g
from werkzeug.exceptions import NotFound

from trawl.analysis.base import Query
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.core.store.runs import ACTIVE, Run
from trawl.web.advice import advice
from trawl.web.context import context, store
from trawl.web.tasks import Pending, Task

T = TypeVar("T")
SMALL = 10_000  # results, under which every answer is waited for; in the public app, for a while
# Seconds from a request's first question: for what may follow a page, for its substance, and for a program.
BRIEFLY, A_WHILE, PATIENTLY = 0.4, 3.0, 30.0
REUSE, REUSE_WHILE_ACTIVE = 50, 4
_STEP = 0.05


def run_named(name: str) -> Run:
    """The run of a URL, or 404."""
    if public := context().public:
        return public.run_named(name)
    try:
        return runs.named(store(), name)
    except InputError as error:
        hint = advice(error)
        raise NotFound(hint[0].upper() + hint[1:]) from None


def query_of(run: Run) -> Query:
    public = context().public
    return Query(store(), run, named=public.find if public else runs.named)


def ask(
    run: Run, question: Callable[..., T], *arguments: Hashable, wait: float = A_WHILE, typed: bool = True
) -> T | Pending:
    """`question(query, *arguments)`, or Pending, in which case the page asks again by itself.

    The question runs outside the request. Others may be given the same answer, so nobody may change it.
    `typed` says that a visitor chose the arguments, so that the public app limits the question's time.
    """
    shared, app, query = store(), context(), query_of(run)
    began: float = g.setdefault("first_asked", monotonic())

    def work(task: Task) -> Any:
        return question(replace(query, progress=task.report), *arguments)

    stored = run.part(shared).estimated_size()
    is_active = run.state in ACTIVE
    edition = run.state, run.revision, run.finished_at, None if is_active else stored
    admitted = app.public.limits.admitted(work, timed=typed and bool(arguments)) if app.public else work
    reuse = REUSE_WHILE_ACTIVE if is_active else REUSE
    task = app.tasks.start(run.id, (edition, question, arguments), admitted, reuse)
    deadline = began + (max(wait, A_WHILE if app.public else PATIENTLY) if stored < SMALL else wait)
    while not task.finished.wait(_STEP):
        progress, now = app.tasks.progress(run.id), monotonic()
        if now > deadline or (progress and now > began + BRIEFLY):
            if earlier := task.earlier:
                task = earlier
                break
            g.pending = True
            return progress or Pending()
    answer: T = task.result()
    return answer
