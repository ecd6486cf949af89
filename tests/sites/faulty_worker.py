"""`trawl`, with a spider that chokes on /crash, /raise and /swell until there is a file named `cured`."""

import os
import signal
import time
from pathlib import Path

from trawl.cli.main import main
from trawl.workers.jobs.spider.job import SpiderCrawler
from trawl.workers.runtime import worker

healthy = SpiderCrawler.read


def read(self, entry, page):
    if not Path("cured").exists():
        if entry.url.endswith("/crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        if entry.url.endswith("/raise"):
            raise RuntimeError("choked")
        if entry.url.endswith("/swell"):
            self.ballast = b"x" * worker.MAX_MEMORY
            time.sleep(3600)
    return healthy(self, entry, page)


if __name__ == "__main__":
    SpiderCrawler.read = read
    worker.MAX_MEMORY = 300 * 2**20
    main()
