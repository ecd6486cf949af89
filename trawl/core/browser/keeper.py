"""Keeps Chromium from outliving its owner. Playwright starts this program, and it starts Chromium.

The owner holds a lock on the browser's folder. When that is released, on purpose or by the owner's death, the keeper
kills Chromium and removes the folder. If the owner is root, Chromium runs as `nobody`, with one folder of its own.
"""

import fcntl
import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from trawl.core.processes import die_with_parent

PREFIX = "trawl-browser-"
UNPRIVILEGED = "nobody"
_PLAYWRIGHT_PIPES = (3, 4)


class Folder:
    """A temporary folder for all that one browser writes. The browser lives until `release`."""

    def __init__(self) -> None:
        _sweep()
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX))
        self._lock: int | None = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self.path / "profile").mkdir()  # last, so that a folder with a profile has been locked

    def hand_over(self) -> Path:
        """Let the browser's user write its profile. Returns that folder, as the browser is to name it."""
        profile = self.path / "profile"
        if not (account := _account()):
            return profile
        self.path.chmod(0o711)
        profile.chmod(0o700)
        os.chown(profile, account["user"], account["group"])
        is_in_reach = all(each.stat().st_mode & stat.S_IXOTH for each in profile.resolve().parents)
        return profile if is_in_reach else Path("/proc/self/cwd")  # TMPDIR may be root's alone

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def remove(self) -> None:
        """Delete the folder of a browser whose keeper never started, or was killed."""
        self.release()
        shutil.rmtree(self.path, ignore_errors=True)


def _account() -> dict[str, Any]:
    """Whom Chromium runs as, in the words of Popen. Empty for this process's own user."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam(UNPRIVILEGED)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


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
        cwd=folder / "profile",
        env=os.environ | {"TMPDIR": "."},  # Chromium makes a socket there, and a socket's path must be short
        pass_fds=_PLAYWRIGHT_PIPES,
        process_group=0,
        preexec_fn=partial(die_with_parent, os.getpid(), signal.SIGKILL),
        **_account(),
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
