"""The census: the response headers of every domain in a list."""

import secrets
from time import monotonic

from core.net import roots
from core.net.dialer import Dialer
from core.net.guard import Guard
from core.net.outages import SILENCE_PATIENCE
from core.net.probe import Prober
from core.net.slots import Slots
from core.options import CensusOptions
from core.store import runs
from core.store.connections import Document, Store
from core.store.runs import Run
from workers.lists import ListKind
from workers.shift import Shift
from workers.visiting import Visitor, off_loop

UNPROVEN = (
    "many domains failed while no other site answered, so the fault may have been this network's or its resolver's; "
    "`trawl requeue --outcome` fetches them again"
)
LONGEST_HOLD = SILENCE_PATIENCE + 20  # seconds for which a worker that is cut off keeps its batches
_SLOTS = Slots()  # --per-address holds for a worker, across its runs


class CensusVisitor(Visitor):
    patience = 20.0

    def __init__(self, store: Store, run: Run) -> None:
        options = CensusOptions.from_document(run.options)
        guard = Guard(allow_private=options.allow_private, exclude=options.exclude)
        ca_file = roots.bundle(options.ca_pem, store.settings.cache)
        self._run = run
        self._dialer = Dialer(options, guard, ca_file, _SLOTS, run.witnesses)
        self._lookout = self._dialer.lookout
        self._prober = Prober(options, self._dialer)
        self._remembered = 0.0
        self._stamp = run.witnesses.get("stamp")
        self._vouched = float("-inf")
        self._warned = False

    async def visit(self, domain: str) -> Document:
        return await self._prober.probe(domain)

    @property
    def busy(self) -> bool:
        return self._dialer.busy or monotonic() < self._prober.pausing_until

    @property
    def trouble(self) -> str | None:
        return self._lookout.trouble()

    @property
    def cut_off(self) -> bool:
        return self._lookout.down_for > 0

    @property
    def stranded(self) -> bool:
        down_for = self._lookout.down_for
        return down_for > LONGEST_HOLD or (down_for > 10 and monotonic() - self._vouched < down_for)

    def learn(self, run: Run) -> None:
        self._lookout.learn(run.witnesses)
        if run.witnesses.get("stamp") != self._stamp:  # so another worker has had answers
            self._stamp, self._vouched = run.witnesses.get("stamp"), monotonic()

    async def remember(self, shift: Shift) -> None:
        """Share who has answered, so that a worker that has had no answer has someone to ask."""
        store, lookout, run_id = shift.store, self._lookout, self._run.id
        witnesses = lookout.witnesses
        due = monotonic() - self._remembered > 10 and lookout.network.heard_since(self._remembered)
        if due and not self.cut_off:
            self._remembered, self._stamp = monotonic(), secrets.token_hex(4)
            await off_loop(shift, lambda: runs.update(store, run_id, witnesses=witnesses | {"stamp": self._stamp}))
        if not self._warned and lookout.unproven:
            self._warned = True
            await off_loop(shift, lambda: runs.warn(store, run_id, UNPROVEN))

    async def close(self) -> None:
        await self._dialer.close()


class Census(ListKind):
    def visitor(self, store: Store, run: Run) -> Visitor:
        return CensusVisitor(store, run)


KIND = Census()
