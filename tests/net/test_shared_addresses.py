"""How workers divide --per-address, and what a 503 or a reset at a crowded address leads to."""

import itertools
import random
import socket
import struct
from collections import Counter

import pytest

from benchmarks.shared_address import Server
from tests.support.probing import probe, probe_all
from tests.support.web import own_name
from trawl.core.net.probe import address_limiter, backoff
from trawl.core.net.probe.backoff import Backoff
from trawl.core.net.probe.shares import Need, Shares
from trawl.demo.loopback import Response

CROWDED, QUIET = "192.0.2.1", "192.0.2.2"
CLOCK = itertools.count(1, 0.01)


class Worker:
    """Opens all the connections that it may. Its report is made, posted and answered at different moments."""

    def __init__(self, name, limit, waiting, board):
        self.shares, self.waiting, self.open = Shares(name, limit), waiting, 0
        self.steps = self.talk(board)

    def connect(self):
        opened = max(0, min(self.waiting, self.shares.of(CROWDED) - self.open))
        self.waiting, self.open = self.waiting - opened, self.open + opened

    def talk(self, board):
        while True:
            report = self.shares.report({CROWDED: Need(self.open + self.waiting, self.open)})
            yield
            board.pop(self.shares.name, None)
            reply = next(CLOCK), dict(board)
            board[self.shares.name] = report
            yield
            self.shares.hear(*reply)
            yield


def fleet(limit, *waiting):
    board = {}
    return [Worker(str(number), limit, each, board) for number, each in enumerate(waiting)], board


def settle(workers):
    for _ in range(18):
        for worker in workers:
            next(worker.steps)
    return [worker.shares.of(CROWDED) for worker in workers]


@pytest.mark.parametrize(("limit", "size"), [(16, 4), (16, 3), (1, 2), (2, 5)])
def test_the_limit_holds_in_any_order_of_events_and_everyone_has_a_turn(limit, size):
    for seed in range(5):
        chance = random.Random(seed)
        workers, _ = fleet(limit, *[0] * size)
        served = Counter()
        for step in range(1000 * size):
            worker, event = chance.choice(workers[: 1 + step // 50]), chance.random()
            if event < 0.6:
                next(worker.steps)
            elif event < 0.62:
                worker.waiting += chance.choice([1, 1, 3, 30])
            elif worker.open:
                worker.open -= 1
                served[worker] += 1
            worker.connect()
            assert sum(each.open for each in workers) <= limit
        assert len(served) == size


def test_a_crowded_address_is_divided_by_need_and_any_other_needs_no_asking():
    workers, board = fleet(16, 500, 500, 2, 0)
    assert settle(workers) == [7, 7, 2, 0]
    assert [worker.shares.of(QUIET) for worker in workers] == [4] * 4
    del board["1"], workers[1]
    assert settle(workers) == [14, 2, 0]


def test_where_runs_with_different_limits_meet_the_lowest_holds():
    board = {}
    assert settle([Worker("bold", 100, 500, board), Worker("careful", 4, 500, board)]) == [2, 2]


def test_without_the_board_each_keeps_to_an_equal_part():
    workers, _ = fleet(16, 500, 0)
    assert settle(workers) == [16, 0]
    for worker in workers:
        worker.shares.carry_on_alone()
    assert [worker.shares.of(CROWDED) for worker in workers] == [8, 8]


def test_a_burst_halves_the_connections_until_that_helps_or_proves_in_vain():
    slowing = Backoff()

    def refuse(now, times=3):
        return [slowing.refused(now, began=now, at_once=slowing.cap(16, now), first=True) for _ in range(times)]

    assert (refuse(100, 2), slowing.cap(16, 100)) == ([1, 1], 16)
    assert (refuse(100, 20)[-1], slowing.cap(16, 100)) == (5, 8)  # all were under way before the cut
    for now in (100.1, 100.2, 100.3, 100.4):
        refuse(now)
    assert (slowing.cap(16, 101), slowing.gap, slowing.cap(16, 111)) == (1, 0.05, 4)
    assert (refuse(105), slowing.cap(16, 105), slowing.gap) == ([2] * 3, 16, 0)
    slowing.recovered()
    assert (refuse(106, 1), slowing.cap(16, 106)) == ([5], 8)


def hosted(web, site, count):
    names = [f"site{number}.shared.test" for number in range(count)]
    certificate = web.context(web.authority.issue_cert("*.shared.test"))
    for name in names:
        web.add(name, site)
        web.certificates[name] = certificate
    return names


@pytest.mark.parametrize("refusal", ["503", "reset"])
def test_hosts_that_our_own_load_turned_away_are_asked_again(web, refusal):
    server = Server(capacity=4, seconds=0.05)

    def site(request):
        response = server(request)
        if response.status == 200 or refusal == "503":
            return response
        request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return None

    records = probe_all(web, hosted(web, site, 60), retries=0)
    assert {(each["url"][:6], each["status"]) for each in records} == {("https:", 200)}
    assert 0 < server.refused == sum(each["attempts"] - 1 for each in records)


def test_hosts_that_are_truly_down_end_so(web, monkeypatch):
    monkeypatch.setattr(backoff, "IN_VAIN_AFTER", 0.1)
    monkeypatch.setattr(address_limiter, "REPEAT_PAUSE", 0.1)
    names = hosted(web, lambda _: Response(503), 30)
    assert probe(web, names[0])["attempts"] == 1
    web.add(names[-1], own_name)
    records = probe_all(web, names)
    assert [each["status"] for each in records] == [503] * 29 + [200]
    assert max(each["attempts"] for each in records) <= 3


def test_a_503_stands_if_asking_again_gets_nothing(web):
    names = hosted(web, lambda request: Response(503) if len(web.asked(request.host)) == 1 else None, 2)
    records = probe_all(web, [f"https://{name}/" for name in names], per_address=1, retries=0)
    assert [(each["status"], each["attempts"]) for each in records] == [(503, 2)] * 2
