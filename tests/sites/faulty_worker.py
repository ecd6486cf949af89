"""`trawl`, with a spider that chokes on /crash and /raise until there is a file named `cured`."""

import os
import signal
from pathlib import Path

from trawl.cli import main
from workers.spider import Spider

healthy = Spider.read


def read(self, entry, page):
    if not Path("cured").exists():
        if entry.url.endswith("/crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        if entry.url.endswith("/raise"):
            raise RuntimeError("choked")
    return healthy(self, entry, page)


if __name__ == "__main__":
    Spider.read = read
    main()
