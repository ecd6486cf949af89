"""A bare Playwright loop: one tab, and no guard, robots.txt or storage. Prints the number of pages that it read.

It knows the app, and waits only for the heading that shows a page to be complete.
"""

import sys

from playwright.sync_api import sync_playwright

chromium, key_hash, start = sys.argv[1:]
with sync_playwright() as playwright:
    # Trusting the key, and not ignoring all errors, keeps the browser's cache at work.
    flags = [f"--ignore-certificate-errors-spki-list={key_hash}", "--disable-gpu"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
    known, pages = [start], {}
    for url in known:
        page.goto(url)
        page.wait_for_function("document.querySelector('h1')")
        pages[url] = page.content()
        known += [link for link in page.evaluate("[...document.links].map((a) => a.href)") if link not in known]
    print(len(pages))
