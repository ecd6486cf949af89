"""Starts what a command needs on this machine, and stops it once no command needs it.

A command holds a shared lock on `NAME.claim` for each program that it needs. What `up` and
`--detach` start has a `NAME.kept` instead, and stays until `down`. The files are empty, so
all this works on a full disk.
"""

import hashlib
import json
import os
import socket
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from trawl.core.errors import TrawlError
from trawl.core.settings import Settings
from trawl.core.store import space
from trawl.core.store.queue.presence import RENDER
from trawl.deploy import locks, programs
from trawl.deploy.programs import MONGODB, REDIS, SERVERS, WEB, Program
from trawl.deploy.supervisord import Supervisord, last_words, wait_until

SERVER_START_SECONDS = 300  # recovery after a crash can be slow


class LocalFleet:
    def __init__(self, settings: Settings, tell: Callable[[str], None]) -> None:
        self._settings = settings
        self._tell = tell
        self._supervisord = Supervisord(settings)
        self._claims: dict[str, IO[str]] = {}

    @property
    def taken_down(self) -> bool:
        """Whether `down` has stopped what this command was using."""
        return any(os.fstat(claim.fileno()).st_nlink == 0 for claim in self._claims.values())

    def running(self) -> dict[str, int]:
        """Process ids by program; 0 for one that is being restarted."""
        return {name: info["pid"] for name, info in self._supervisord.processes().items()}

    def need_servers(self, *, redis: bool, keep: bool = False) -> None:
        """Start Trawl's own servers, where the settings name no others. Returns once they answer."""
        settings = self._settings
        wanted = {MONGODB: not settings.external_mongo, REDIS: redis and not settings.external_redis}
        names = [name for name, is_wanted in wanted.items() if is_wanted]
        if not names:
            return
        with self._locked():
            running = self.running()
            self._start([programs.server(settings, name, self._tell) for name in names if name not in running])
            self._supervisord.revive(names)
            self._record(names, keep=keep)
        for name in names:
            self._await_server(name)

    def need(self, wanted: Collection[Program] = (), *, share: Callable[[str], bool] = lambda _: False) -> None:
        """Start those of `wanted` that do not run. Those that run and match `share` are kept running too."""
        if not wanted and not self._supervisord.alive:
            return
        with self._locked():
            running = self.running()
            names = [program.name for program in wanted] + list(filter(share, running))
            self.check_environment(names)
            self._start([program for program in wanted if program.name not in running])
            self._supervisord.revive(names)
            self._record(names, keep=False)

    def keep_exactly(self, wanted: Collection[Program]) -> None:
        """Have these run until `down`, beside the servers, in place of what an earlier call asked for."""
        by_name = {program.name: program.argv for program in wanted}
        with self._locked():
            running = self.running().keys() - SERVERS
            self.check_environment(by_name)
            changed = {name for name in running & by_name.keys() if self._supervisord.argv(name) != by_name[name]}
            surplus = running - by_name.keys() - self._claimed()
            self._supervisord.remove(changed | surplus)
            self._start([program for program in wanted if program.name not in running - changed])
            self._supervisord.revive(by_name)
            self._unmark("kept", self._marked("kept") - SERVERS)
            self._record(by_name, keep=True)

    def release(self) -> None:
        """Stop what this command needed, unless something else does."""
        if not self._claims:
            return
        with self._locked():
            mine = set(self._claims)
            while self._claims:
                self._claims.popitem()[1].close()
            running = set(self.running())
            unneeded = running & mine - self._marked("kept") - self._claimed()
            # Workers that a killed command left behind are still at work, and need their servers.
            self._stop(unneeded - SERVERS if running - unneeded - SERVERS else unneeded)

    def down(self) -> int:
        """Stop everything, and return the number of programs that ran."""
        if not self._settings.process_state.exists():
            return 0
        with self._locked():
            for mark in ("kept", "claim"):
                self._unmark(mark, self._marked(mark))
            running = set(self.running())
            self._stop(running)
            return len(running)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        settings = self._settings
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (settings.logs, settings.process_state):
                folder.mkdir(mode=0o700, exist_ok=True)
            control = locks.hold(settings.process_state / "control.lock")
        except OSError as error:
            raise TrawlError(
                f"cannot use {settings.home}: {error.strerror}. Set TRAWL_HOME to another folder"
            ) from None
        with control:
            yield

    def _start(self, missing: Collection[Program]) -> None:
        if not missing:
            return
        if not self._supervisord.alive:
            _make_private(self._settings.sockets)
            self._unmark("kept", self._marked("kept"))
            (self._settings.process_state / "surroundings").write_text(json.dumps(_environment(self._settings)))
            self._record([program.name for program in missing], keep=False)  # so that Ctrl-C here leaves nothing
            self._supervisord.start()
        self._supervisord.add(missing)

    def _stop(self, names: set[str]) -> None:
        self._supervisord.remove(names - SERVERS)  # first: a warm stop saves to the database
        self._supervisord.remove(names & SERVERS)
        if self._supervisord.alive and not self.running():
            self._supervisord.shut_down()
            if self._settings.sockets != self._settings.process_state:
                with suppress(OSError):
                    self._settings.sockets.rmdir()

    def _record(self, names: Iterable[str], *, keep: bool) -> None:
        for name in names:
            if keep:
                self._path(name, "kept").touch()
            if name not in self._claims:
                self._claims[name] = locks.hold(self._path(name, "claim"), shared=True)

    def _claimed(self) -> set[str]:
        return {name for name in self._marked("claim") if locks.is_held(self._path(name, "claim"), shared=True)}

    def _path(self, name: str, mark: str) -> Path:
        return self._settings.process_state / f"{name}.{mark}"

    def _marked(self, mark: str) -> set[str]:
        return {path.stem for path in self._settings.process_state.glob(f"*.{mark}")}

    def _unmark(self, mark: str, names: Iterable[str]) -> None:
        for name in names:
            self._path(name, mark).unlink()

    def check_environment(self, names: Collection[str]) -> None:
        """Refuse a supervisord with other settings or another network: workers take theirs from it."""
        if not names or not self._supervisord.alive:
            return
        theirs = json.loads((self._settings.process_state / "surroundings").read_text())
        matters = {"TRAWL_API_TOKEN": WEB in names, "TRAWL_CHROMIUM": RENDER in map(programs.queue_of, names)}
        for what, ours in _environment(self._settings).items():
            if theirs.get(what, ours) != ours and matters.get(what, True):
                raise TrawlError(
                    f"the fleet in {self._settings.home} was started with another {what}. "
                    "Run `trawl down` first, or set TRAWL_HOME to another folder"
                )

    def _await_server(self, name: str) -> None:
        path = programs.socket_of(self._settings, name)
        pids_seen: set[int] = set()

        def settled() -> bool:
            if _listens(path):
                return True
            pids_seen.add(self.running().get(name, -1))
            return len(pids_seen - {0}) > 3 or -1 in pids_seen

        wait_until(settled, SERVER_START_SECONDS)
        if not _listens(path):
            cause = space.of_home(self._settings) or last_words(self._settings.logs / f"{name}.log")
            raise TrawlError(f"no database: Trawl's own {name} did not start: {cause}")


def _listens(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise TrawlError(f"{folder} belongs to another user, so Trawl will not put its sockets there")
    folder.chmod(0o700)


def _environment(settings: Settings) -> dict[str, str]:
    network = Path("/proc/self/ns/net")
    values = {
        "TRAWL_MONGO_URL": settings.mongo_url,
        "TRAWL_REDIS_URL": settings.redis_url,
        "TRAWL_API_TOKEN": settings.api_token,
        "TRAWL_CHROMIUM": settings.chromium,
        "TRAWL_KINDS": os.environ.get("TRAWL_KINDS"),
        "network namespace": network.stat().st_ino if network.exists() else None,
    }
    return {
        what: hashlib.sha256(f"{settings.home!a}{value!a}".encode()).hexdigest()[:8] for what, value in values.items()
    }
