"""File locks as signs of life. Unlike a process id, a lock cannot be stale."""

import fcntl
from pathlib import Path
from typing import IO


def hold(path: Path, *, shared: bool = False) -> IO[str]:
    """Wait for the lock. It is held until the returned file is closed."""
    file = path.open("a+")
    try:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    except BaseException:
        file.close()
        raise
    return file


def is_held(path: Path, *, shared: bool = False) -> bool:
    """Whether some process holds the lock. `shared` says how it would be held."""
    try:
        with path.open() as file:
            fcntl.flock(file, (fcntl.LOCK_EX if shared else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
