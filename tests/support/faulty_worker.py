"""`trawl` with a probe that fails on domains named crash-*, hang-*, wait-* and raise-*, until a file `cured` exists.

Start it with `machine.start("worker", "census", program=FAULTY)`; `cured` goes in `machine.folder`.
With a file `alone` there, a job takes no second batch, so that a crash costs no bystander.
"""

import asyncio
import os
import signal
import sys
import time
from pathlib import Path

FAULTY = [sys.executable, "-P", "-m", __spec__.name]
MARKUP = "<img src=x onerror=alert(1)>"


def main():
    from trawl.cli import main as cli
    from trawl.core.net.probe.prober import Prober
    from trawl.workers.scanner import scheduler

    probe = Prober.probe

    async def faulty(self, target):
        fault = "" if Path("cured").exists() else target.host.partition("-")[0]
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "hang":
            time.sleep(3600)
        if fault == "wait":
            await asyncio.Event().wait()
        if fault == "raise":
            raise RuntimeError(f"the probe choked on {MARKUP}")
        return await probe(self, target)

    Prober.probe = faulty
    if Path("alone").exists():
        scheduler.MAX_JOB_SECONDS = 0
    cli.main()


if __name__ == "__main__":
    main()
