"""`trawl` with stretches of a few results, and no run too small for them. `shrink` does the same in a test.

With a file `stall` in `machine.folder`, a worker stops between a stretch's rows and its marker, and makes `stalled`.
With `broken`, it raises there. With `other-rules`, its code is not the test's.
"""

import sys
import time
from pathlib import Path

SMALL_STRETCHES = [sys.executable, "-P", "-m", __spec__.name]


def shrink(set_attribute, sizes=(10, 20)):
    from trawl.core.store.lists import stretches

    for name, value in zip(("SMALL_RUN", "MIN_SIZE", "MAX_SIZE"), (0, *sizes), strict=True):
        set_attribute(stretches, name, value)


def main():
    from trawl.analysis import derivation
    from trawl.cli import main as cli
    from trawl.core.store.lists.stretches import Attempt

    shrink(setattr)
    mark = Attempt.mark

    def faulty(self, *arguments):
        while Path("stall").exists():
            Path("stalled").touch()
            time.sleep(0.05)
        if Path("broken").exists():
            raise RuntimeError("the rules are broken")
        mark(self, *arguments)

    Attempt.mark = faulty
    if Path("other-rules").exists():
        derivation._hash_of_trawl = lambda: "other"
    cli.main()


if __name__ == "__main__":
    main()
