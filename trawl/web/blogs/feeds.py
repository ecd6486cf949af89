"""The feeds with their health, and the forms that add and refresh them."""

import logging
import threading
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, Response, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from trawl.core.errors import InputError
from trawl.core.store.posts import feeds
from trawl.core.store.queue import presence
from trawl.core.text import counted
from trawl.operations.feeds import health, to_opml
from trawl.operations.rounds import RoundPlan
from trawl.producer.inputs import blog_list
from trawl.producer.plans.blogs import feed_for
from trawl.web.context import allow_private, store
from trawl.web.controls import answer
from trawl.web.pages import paging
from trawl.web.rendering import render

log = logging.getLogger(__name__)

ENQUEUE_WAIT_SECONDS = 5.0  # after which the request is answered, and its blogs go on being enqueued

blueprint = Blueprint("blogs", __name__)


@blueprint.get("/feeds", strict_slashes=False)
def index() -> str:
    rows, page, given = health(store()), paging.asked(), request.args
    text = given.get("q", "").strip().casefold()
    chosen = [
        row
        for row in rows
        if given.get("health", "") in ("", row["health"])
        and given.get("category", "") in ("", *row["categories"])
        and text in f"{row['title']} {row['url']}".casefold()
    ]
    tally = Counter(row["health"] for row in rows)
    shown = chosen[page.skip : page.skip + page.size]
    return render("blogs/feeds.html", rows=shown, total=len(chosen), tally=tally, page=page, live=tally["reading"] > 0)


@blueprint.get("/feeds.opml")
def opml() -> Response:
    saved = {"Content-Disposition": 'attachment; filename="feeds.opml"'}
    return Response(to_opml(health(store())), content_type="text/x-opml; charset=utf-8", headers=saved)


@blueprint.post("/feeds", strict_slashes=False)
def add() -> ResponseReturnValue:
    """Add the blog that was typed, or those of a file, as `trawl posts --list` does."""
    upload, typed = request.files.get("list"), request.form.get("url", "").strip()
    if not (upload or typed):
        raise InputError("Type a blog's URL, or choose a file that lists some.")
    listed = _uploaded(upload) if upload else blog_list.of_typed(typed)
    followed = sum(feeds.known_as(store(), blog.address) is not None for blog in listed.blogs)
    for blog in listed.blogs:
        feed_for(store(), blog)  # so that all are listed at once, and a refresh finds any that a crash leaves unread
    notes = [f"{counted(followed, 'blog was', 'blogs were')} followed already"] if followed else []
    return _start(RoundPlan(listed, {}, allow_private=allow_private()), [*notes, *listed.notes])


def _uploaded(upload: FileStorage) -> blog_list.BlogList:
    with TemporaryDirectory() as folder:
        path = Path(folder, secure_filename(upload.filename or "")[-100:] or "the-file")
        upload.save(path)
        try:
            listed = blog_list.read(str(path))
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from None
    return blog_list.BlogList(listed.blogs, [note.replace(f"{folder}/", "") for note in listed.notes])


@blueprint.post("/feeds/refresh")
def refresh() -> ResponseReturnValue:
    return _start(RoundPlan(None, {}, allow_private=allow_private(), only=request.form.get("feed")), [])


def _start(blogs: RoundPlan, notes: list[str]) -> ResponseReturnValue:
    shared = store()

    def enqueue() -> None:
        try:
            blogs.start(shared)
        except Exception:
            log.exception("the blogs could not be enqueued")

    if not presence.workers(store(), "posts"):
        notes = [*notes, "No worker is alive, so it waits: `trawl up` starts some"]
    starting = threading.Thread(target=enqueue, daemon=True)
    starting.start()
    starting.join(ENQUEUE_WAIT_SECONDS)
    refused = [f"{each.url}: {each.error}" for each in blogs.members if each.error]
    said = [f"Reading {counted(len(blogs.members) - len(refused), 'blog')}", *notes, *refused[:3]]
    return answer(" ".join(f"{each.rstrip('.')}." for each in said), url_for("blogs.index"))
