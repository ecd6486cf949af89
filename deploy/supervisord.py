"""Drives the one supervisord of a TRAWL_HOME. The caller holds that home's control lock."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from xmlrpc.client import Fault, ServerProxy

from supervisor.xmlrpc import SupervisorTransport

from trawl.core.errors import TrawlError
from trawl.core.files import replacing
from trawl.core.settings import Settings
from trawl.deploy import locks
from trawl.deploy.programs import PYTHON_MODULE, SUPERVISED, Program

STOP_SECONDS = 45  # above a warm stop, and a MongoDB checkpoint
_LOCK = "run/supervisord.lock"
# Paths are relative to TRAWL_HOME, or come through the environment: supervisor would misread % or ; in them.
_HEAD = """\
; Written by Trawl, which overwrites it. `supervisorctl -c` this file works from TRAWL_HOME.
[supervisord]
nodaemon=true
silent=true
logfile=logs/supervisord.log
logfile_maxbytes=10MB
logfile_backups=2
pidfile=run/supervisord.pid
childlogdir=logs
minfds=64
minprocs=32
umask=077

[unix_http_server]
file={socket}

[supervisorctl]
serverurl=unix://{socket}

[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
"""
_PROGRAM = """
[program:{name}]
command=%(ENV_TRAWL_TETHER)s run/programs/{name}.json
autorestart=true
startsecs=0
stopwaitsecs={stop}
killasgroup=true
redirect_stderr=true
stdout_logfile=logs/{name}.log
stdout_logfile_maxbytes=10MB
stdout_logfile_backups=2
"""


class Supervisord:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._socket = settings.sockets / "supervisor.sock"
        self._programs = settings.process_state / "programs"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def alive(self) -> bool:
        return locks.is_held(self._settings.home / _LOCK)

    def start(self) -> None:
        settings = self._settings
        self._programs.mkdir(exist_ok=True)
        for stale in (self._socket, *self._programs.glob("*.json")):
            stale.unlink(missing_ok=True)
        self._write_configuration()
        environment = os.environ | {
            "TRAWL_HOME": str(settings.home),
            "TRAWL_TETHER": shlex.join([*PYTHON_MODULE, "trawl.deploy.tether"]),
            SUPERVISED: "1",
        }
        log = settings.logs / "supervisord.log"
        with log.open("ab") as output:
            self._process = process = subprocess.Popen(
                [*PYTHON_MODULE, __name__],
                cwd=settings.home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the command, which then stops things in order
            )
        wait_until(lambda: process.poll() is not None or self._answers(), 60)
        if not self._answers():
            raise TrawlError(f"supervisord did not start: {last_words(log)}")

    def shut_down(self) -> None:
        with suppress(OSError, HTTPException, Fault):
            self._rpc.shutdown()
        wait_until(lambda: not self._answers() and not self.alive, STOP_SECONDS + 15)
        if self._process:
            self._process.wait()

    def processes(self) -> dict[str, dict[str, Any]]:
        """Supervisor's account of each program, by name."""
        if not self.alive:
            return {}
        try:
            return {info["name"]: info for info in self._rpc.getAllProcessInfo()}
        except (OSError, HTTPException, Fault) as error:
            if wait_until(lambda: not self.alive, STOP_SECONDS if isinstance(error, Fault) else 2):
                return {}
            raise TrawlError(f"supervisord runs, but does not answer on {self._socket} ({error})") from None

    def argv(self, name: str) -> list[str]:
        argv: list[str] = json.loads((self._programs / f"{name}.json").read_text())
        return argv

    def add(self, programs: Collection[Program]) -> None:
        for program in programs:
            with replacing(self._programs / f"{program.name}.json") as file:
                file.write(json.dumps(program.argv).encode())
        self._write_configuration()
        self._rpc.reloadConfig()
        for program in programs:
            self._rpc.addProcessGroup(program.name)

    def revive(self, names: Collection[str]) -> None:
        """Start again those programs that someone has stopped, or that supervisor has given up on."""

        def in_states(*states: str) -> list[str]:
            return [name for name, info in self.processes().items() if name in names and info["statename"] in states]

        wait_until(lambda: not in_states("STOPPING"), STOP_SECONDS + 15)
        for name in in_states("STOPPED", "FATAL"):
            with suppress(Fault):
                self._rpc.startProcess(name, False)

    def remove(self, names: Collection[str]) -> None:
        """Stop these programs side by side, and let each save its work."""
        left = set(names)
        while left:
            for name in list(left):
                with suppress(Fault):  # not running, or stopping already
                    self._rpc.stopProcess(name, False)
                with suppress(Fault):  # still running
                    if name in self.processes():
                        self._rpc.removeProcessGroup(name)
                    left.remove(name)
                    (self._programs / f"{name}.json").unlink(missing_ok=True)
            time.sleep(0.03 * bool(left))

    @property
    def _rpc(self) -> Any:
        transport = SupervisorTransport(None, None, f"unix://{self._socket}")
        return ServerProxy("http://localhost", transport=transport).supervisor

    def _answers(self) -> bool:
        try:
            self._rpc.getState()
        except (OSError, HTTPException, Fault):
            return False
        return True

    def _write_configuration(self) -> None:
        sections = [
            _PROGRAM.format(name=path.stem, stop=STOP_SECONDS) for path in sorted(self._programs.glob("*.json"))
        ]
        with replacing(self._settings.process_state / "supervisord.conf") as file:
            file.write("".join([_HEAD.format(socket=self._socket), *sections]).encode())


def wait_until(condition: Callable[[], bool], seconds: float, every: float = 0.03) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def last_words(log: Path) -> str:
    """What a program that failed said about it. MongoDB logs JSON, with a severity."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 30_000))
        lines = file.read().decode(errors="replace").strip().splitlines() or ["it said nothing"]
    grave = [line for line in lines if '"s":"E"' in line or '"s":"F"' in line]
    words = grave[0].partition('"msg":')[2] if grave else lines[-1]
    return f"{words[:400]} (see {log})"


if __name__ == "__main__":
    from supervisor.loggers import Handler
    from supervisor.supervisord import main

    Handler.handleError = lambda _: None  # on a full disk, complaining of a lost log line would end supervisord
    with locks.hold(Path(_LOCK)) as lock:
        os.dup(lock.fileno())  # never closed: the lock must last until the process has really gone
    main(["-c", "run/supervisord.conf"])
