"""A census in Scrapy, set up as its guide to broad crawls advises. It verifies and keeps nothing. Argument: LIST"""

import sys
from collections.abc import AsyncIterator
from pathlib import Path

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess

BROAD = {
    "CONCURRENT_REQUESTS": 100,
    "COOKIES_ENABLED": False,
    "LOG_LEVEL": "ERROR",
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "RETRY_ENABLED": False,
    # The default queue looks at every host for each request, which is far slower with a request a host.
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
}


class Heads(Spider):
    name = "heads"

    async def start(self) -> AsyncIterator[Request]:
        for host in Path(sys.argv[1]).read_text().split():
            yield Request(f"https://{host}", lambda _: None, "HEAD", dont_filter=True)


runner = CrawlerProcess(BROAD)
crawler = runner.create_crawler(Heads)
runner.crawl(crawler)
runner.start()
print(crawler.stats.get_value("downloader/response_status_count/200"))
