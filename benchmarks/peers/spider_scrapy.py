"""Scrapy with its default settings, following the links of one host. Prints the HTML pages that it got."""

import sys
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

START = sys.argv[1]
LINKS = LinkExtractor(allow_domains=[urlsplit(START).netloc])
pages = set()


class Follower(scrapy.Spider):
    name = "follower"
    start_urls = (START,)

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            pages.add(response.url)
            yield from response.follow_all(LINKS.extract_links(response))


crawler = CrawlerProcess({"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False})
crawler.crawl(Follower)
crawler.start()
print(len(pages))
