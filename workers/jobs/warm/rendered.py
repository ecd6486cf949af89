"""The assets that a page asked for in the browser, each to be warmed with the very headers that the browser sent."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from trawl.core.entries import Entry
from trawl.core.jobs.warm import WarmOptions
from trawl.core.net.fetch.fetcher import Rendering, Response
from trawl.core.parse.assets import AssetType
from trawl.core.parse.html import Markup
from trawl.core.records.warm import CacheAnswer
from trawl.core.warm_entries import ASSET
from trawl.values import urls
from trawl.workers.jobs.warm import responses
from trawl.workers.jobs.warm.request_headers import ACCEPT

# These belong to one visitor or one page, or would make the answer less than the whole file.
_NOT_REPEATED = ("cookie", "user-agent", "referer", "range", "if-", "cache-control", "pragma", "sec-purpose", "purpose")
_ALWAYS_SENT = ("accept-encoding", "accept-language", "sec-ch-ua", "sec-fetch-")
_FOR_AN_IMAGE = {"sec-fetch-dest": "image", "sec-fetch-mode": "no-cors"}


def assets_of(page: Entry, rendering: Rendering, markup: Markup, options: WarmOptions) -> Iterator[Entry]:
    origin = urls.origin_of(page.url)

    def asset(url: str, **data: object) -> Entry:
        return Entry(url, ASSET, priority=page.priority, counted=False, linked=True, data={"shown_at": origin} | data)

    for request in rendering.requests:
        if not request.is_repeatable:
            continue
        sent = [[name, value] for name, value in request.headers.items() if not name.lower().startswith(_NOT_REPEATED)]
        entry = asset(request.url, kind=request.kind, sent=sent)
        if answer := request.response:
            entry.data["first"] = {"variant": page.variant, "answer": responses.describe(answer, options, ())}
        yield entry
        if page.variant:
            yield replace(entry, variant=page.variant)
    if not markup.tree.css_first('link[rel~="icon" i]'):  # a browser then tries the usual place
        yield asset(
            f"{origin}/favicon.ico", kind=AssetType.IMAGE.value, guessed=True, sent=_icon_headers(origin, rendering)
        )


def _icon_headers(origin: str, rendering: Rendering) -> list[list[str]] | None:
    """How the browser would ask for a site's icon, going by another of its requests to that site."""
    other = next((each for each in rendering.requests if urls.origin_of(each.url) == origin), None)
    if other is None:
        return None
    shared = ((name, value) for name, value in other.headers.items() if name.lower().startswith(_ALWAYS_SENT))
    return [["Accept", ACCEPT[AssetType.IMAGE]], *([name, _FOR_AN_IMAGE.get(name.lower(), v)] for name, v in shared)]


def first_answer(entry: Entry, response: Response) -> CacheAnswer[datetime] | None:
    """What the cache did before this run, for an asset that the browser has loaded, and thereby warmed."""
    first = entry.data.get("first")
    is_same = first and first["variant"] == entry.variant and first["answer"]["status"] == response.status
    return first["answer"] if first and is_same and first["answer"]["outcome"] == response.outcome else None
