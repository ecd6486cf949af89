"""A list of made-up sites, and the check that a census of it is whole."""

import threading

from tests.support.machine import eventually
from tests.support.web import own_name


class Sites:
    """Each answers with its own name. After `hold_after` requests, answers wait for `release()`."""

    def __init__(self, web, folder, count, *, hold_after=None, extra=(), label="site"):
        self.web = web
        self.domains = [f"{label}{number}.list.test" for number in range(count)]
        for place, name in extra:
            self.domains[place] = f"{name}.list.test"
        self._hold_after = hold_after
        self._released = threading.Event()
        self.held = []
        certificate = web.context(web.authority.issue_cert("*.list.test"))
        for domain in self.domains:
            web.add(domain, self._answer)
            web.certificates[domain] = certificate
        self.path = folder / f"{label}s.txt"
        self.path.write_text("".join(f"{domain}\n" for domain in self.domains))

    def _answer(self, request):
        if self._hold_after is not None and len(self.web.requests) > self._hold_after and not self._released.is_set():
            self.held.append(request.host)
            self._released.wait()
        return own_name(request)

    def census(self, run, *flags):
        """The words of the command. Its timeout never ends a held request."""
        return ["census", self.path, "--name", run, "--timeout", 200, *self.web.census_flags, *flags]

    def await_middle(self, machine, run):
        """Until the whole list is enqueued, some results are stored, and some requests are held."""
        eventually(lambda: self.held)
        eventually(lambda: (now := machine.progress(run)) and now.done and now.state != "planning")

    def release(self):
        self._released.set()

    def assert_whole(self, machine, run, failed=(), seconds=200):
        """The run ends with exactly one right record a domain, and with counts that agree."""
        machine.await_done(run, seconds)
        records = machine.export(run)
        assert not [(each["domain"], each["error"]) for each in records if each["outcome"] not in ("ok", "failed")]
        found = [(each["domain"], each["rank"], each["outcome"], each["headers"][:1]) for each in records]
        assert found == [
            (domain, rank, "failed", []) if domain in failed else (domain, rank, "ok", [["X-Site", domain]])
            for rank, domain in enumerate(self.domains, 1)
        ]
        status = machine.progress(run)
        outcomes = {"ok": len(self.domains) - len(failed), "failed": len(failed)}
        assert status.outcomes == {name: count for name, count in outcomes.items() if count}
        assert status.total == status.done == len(self.domains)
