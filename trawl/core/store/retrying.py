"""A store that waits out an outage, for workers and planners. A plain `Store` fails at once."""

import logging
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property, partialmethod
from typing import TYPE_CHECKING, Any, TypeVar

from pymongo.collection import Collection
from pymongo.cursor import Cursor
from pymongo.database import Database

from trawl.core.store.connections import Document, Store, is_outage

if TYPE_CHECKING:
    from redis import Redis

T = TypeVar("T")
log = logging.getLogger(__name__)
_repeated_whole = ContextVar("repeated_whole", default=False)
_DATABASE_CALLS = "command create_collection drop_collection list_collection_names"
_COLLECTION_CALLS = """aggregate bulk_write count_documents create_index create_indexes delete_many delete_one distinct
    drop estimated_document_count find_one_and_delete find_one_and_replace find_one_and_update insert_many insert_one
    replace_one update_many update_one"""


class RetryingStore(Store):
    """Shares the connections of `store`, and repeats each call to MongoDB until the server is back.

    `while_waiting` is called between attempts, and may raise to give up. Redis is waited for only through `retry`,
    since most work can go on without it.
    """

    def __init__(self, store: Store, while_waiting: Callable[[], None] = lambda: None) -> None:
        super().__init__(store.settings)
        self._plain, self._while_waiting = store, while_waiting

    @cached_property
    def db(self) -> Database[Document]:
        plain = self.retry(lambda: self._plain.db)
        database = _Database(plain.client, plain.name)
        database.retry = self.retry
        return database

    @cached_property
    def redis(self) -> "Redis":
        return self._plain.redis

    def retry(self, operation: Callable[[], T], *, whole: bool = False) -> T:
        if _repeated_whole.get():
            return operation()
        told = False
        while True:
            token = _repeated_whole.set(whole)
            try:
                return operation()
            except Exception as error:
                if not is_outage(error):
                    raise
                if not told:
                    log.warning("waiting for the database: %s", str(error).split(", full error")[0][:200])
                    told = True
            finally:
                _repeated_whole.reset(token)
            self._while_waiting()
            time.sleep(0.5)


class _Database(Database[Document]):
    retry: Callable[..., Any]

    def get_collection(self, name: str, *arguments: Any, **options: Any) -> Collection[Document]:
        return _Collection(self, name, False, *arguments, **options)

    __getitem__ = get_collection


class _Collection(Collection[Document]):
    def find(self, *arguments: Any, batch_size: int = 1_000_000, **options: Any) -> Cursor[Document]:
        """Find, with as much in the first reply as fits, since only that one can be asked for again."""
        return _Cursor(self, *arguments, batch_size=batch_size, **options)  # type: ignore[misc]


class _Cursor(Cursor[Document]):
    def next(self) -> Any:
        return super().next() if self.retrieved else _retried(self.collection, lambda _: Cursor.next(self.rewind()))


def _retried(target: Any, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    database = target if isinstance(target, _Database) else target.database
    return database.retry(lambda: method(target, *arguments, **options))


for _name in _DATABASE_CALLS.split():
    setattr(_Database, _name, partialmethod(_retried, getattr(Database, _name)))
for _name in _COLLECTION_CALLS.split():
    setattr(_Collection, _name, partialmethod(_retried, getattr(Collection, _name)))
