"""The records of a warm run, as they are exported."""

from collections.abc import Iterator
from datetime import datetime

from trawl.analysis.base import as_fetched
from trawl.core.records import filled
from trawl.core.records.warm import WarmRecord
from trawl.core.store.connections import Store
from trawl.core.store.runs import Run


def records(store: Store, run: Run) -> Iterator[WarmRecord[datetime]]:
    for stored in as_fetched(store, run):
        flat = stored | {f"verify_{name}": value for name, value in stored.get("verify", {}).items()}
        yield filled(WarmRecord[datetime], flat)
