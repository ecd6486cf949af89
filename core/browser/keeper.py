"""Keeps Chromium from outliving its owner. Playwright starts this program, and it starts Chromium.

The owner holds a lock on the browser's folder. When that is released, on purpose or by the owner's death, the keeper
kills Chromium and removes the folder.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from core.processes import die_with_parent

PREFIX = "trawl-browser-"
_PLAYWRIGHT_PIPES = (3, 4)


class Folder:
    """A temporary folder for all that one browser writes. The browser lives until `release`."""

    def __init__(self) -> None:
        _sweep()
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX))
        self._lock: int | None = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self.path / "profile").mkdir()  # last, so that a folder with a profile has been locked

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def remove(self) -> None:
        """For a browser whose keeper never started, or was killed."""
        self.release()
        shutil.rmtree(self.path, ignore_errors=True)


def _sweep() -> None:
    """Remove the folders whose keeper was killed together with their owner."""
    for profile in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/profile"):
        with suppress(OSError):  # it is in use, or another user's
            _await_release(profile.parent, fcntl.LOCK_NB)
            shutil.rmtree(profile.parent)


def _await_release(folder: Path, flags: int = 0) -> None:
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | flags)
    finally:
        os.close(lock)


def keep(folder: Path, command: list[str]) -> int:
    browser = subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"TMPDIR": "."},  # Chromium makes a socket there, and a socket's path must be short
        pass_fds=_PLAYWRIGHT_PIPES,
        process_group=0,
        preexec_fn=partial(die_with_parent, os.getpid(), signal.SIGKILL),
    )
    for pipe in _PLAYWRIGHT_PIPES:
        os.close(pipe)

    def kill() -> None:
        with suppress(OSError):
            os.killpg(browser.pid, signal.SIGKILL)

    def watch_owner() -> None:
        with suppress(OSError):
            _await_release(folder)
        kill()

    threading.Thread(target=watch_owner, daemon=True).start()
    code = browser.wait()
    kill()  # its other processes
    for _ in range(50):  # one of them may still write a last file
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            break
        time.sleep(0.02)
    return code


if __name__ == "__main__":
    sys.exit(keep(Path(sys.argv[1]), sys.argv[2:]))
