"""What supervisord runs for each program: it becomes that program, tied to supervisord's life."""

import fcntl
import json
import os
import signal
import sys

from trawl.core.processes import die_with_parent, raise_descriptor_limit


def main(description: str) -> None:
    die_with_parent(os.getppid(), signal.SIGTERM)
    raise_descriptor_limit()
    # Held for as long as the program lives, so that it never overlaps an orphan that is still stopping.
    lock = os.open(f"{description}.lock", os.O_CREAT | os.O_RDWR, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.set_inheritable(lock, True)
    with open(description) as file:
        argv = json.load(file)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(sys.argv[1])
