"""A store that waits out an outage, behind a relay that the test cuts."""

import socket
import threading
from contextlib import closing, suppress
from dataclasses import replace
from urllib.parse import unquote, urlsplit

import pytest
from pymongo.errors import ConnectionFailure

from trawl.core.store.connections import Store
from trawl.core.store.retrying import RetryingStore
from trawl.workers.runtime.context import JobContext, Stopped


class Relay:
    """Passes connections on to the tests' MongoDB. It drops those that carry `poison`, until it is mended."""

    def __init__(self, url):
        self.poison, self.mended = None, 0
        self._parts = urlsplit(url)
        self._server = socket.create_server(("127.0.0.1", 0))
        login, at, _ = self._parts.netloc.rpartition("@")
        self.url = self._parts._replace(netloc=f"{login}{at}127.0.0.1:{self._server.getsockname()[1]}").geturl()
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        self.poison, self.mended = None, self.mended + 1

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._server.accept()[0], self._connect()
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _connect(self):
        if self._parts.port:
            return socket.create_connection((self._parts.hostname, self._parts.port))
        upstream = socket.socket(socket.AF_UNIX)
        upstream.connect(unquote(self._parts.netloc.rpartition("@")[2]))
        return upstream

    def _copy(self, source, sink):
        with source, suppress(OSError):
            while (data := source.recv(65536)) and not (self.poison and self.poison in data):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(store):
    with closing(Relay(store.settings.mongo_url)) as relay:
        yield relay


@pytest.fixture
def plain(store, relay):
    with closing(Store(replace(store.settings, external_mongo=relay.url))) as plain:
        yield plain


def test_a_plain_store_fails_and_a_retrying_one_waits(relay, plain):
    relay.poison = b"things"
    with pytest.raises(ConnectionFailure):
        plain.db.things.find_one()
    store = RetryingStore(plain, relay.mend)
    calls = [
        (lambda: len(store.db.things.insert_many([{"_id": n} for n in range(300)]).inserted_ids), 300),
        (lambda: store.unjournaled("things").update_one({"_id": 1}, {"$set": {"a": 1}}).matched_count, 1),
        (lambda: store.db["things"].find_one({"a": 1}), {"_id": 1, "a": 1}),
        (lambda: [row["_id"] for row in store.db.things.find().sort("_id", -1).limit(2)], [299, 298]),
    ]
    for call, expected in calls:
        relay.poison = b"things"
        assert call() == expected
    assert relay.mended == len(calls)
    relay.poison = b"getMore"  # which could not be repeated
    assert len(list(store.db.things.find())) == 300


@pytest.mark.parametrize(("whole", "times"), [(False, 1), (True, 2)])
def test_writes_that_stand_or_fall_together_are_repeated_together(relay, plain, whole, times):
    store = RetryingStore(plain, relay.mend)
    relay.poison = b"second"
    store.retry(lambda: (store.db.first.insert_one({}), store.db.second.insert_one({})), whole=whole)
    assert (plain.db.first.count_documents({}), plain.db.second.count_documents({})) == (times, 1)


def test_a_waiting_worker_keeps_its_heartbeat_and_can_be_stopped(relay, plain):
    context, beats = JobContext(plain, "job", "worker"), []

    def beat(seconds):
        beats.append(seconds)
        context.stopping = len(beats) == 2

    context.beat, relay.poison = beat, b"things"
    with pytest.raises(Stopped):
        context.store.db.things.insert_one({})
    assert len(beats) == 2
