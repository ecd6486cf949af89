"""Checks the browser of --render by starting it, as a worker would."""

import asyncio

from core.browser import chromium
from core.jobs.site_options import RenderOptions
from trawl.doctor.findings import Finding


def check(setting: str | None) -> Finding:
    if not (setting or chromium.locate(setting)):  # nothing is wrong: it is optional
        message = "there is no Chromium on PATH, so this machine takes no work with --render"
        return Finding("browser", "ok", message, f"{chromium.HOW_TO_GET}.")
    try:
        found = chromium.find(setting)
        asyncio.run(_start(found.path))
    except chromium.NoBrowser as error:
        message, _, advice = str(error).partition(". ")
        return Finding("browser", "warning", message, f"{advice or chromium.HOW_TO_GET}.")
    return Finding("browser", "ok", f"{found.version} starts, for --render")


async def _start(path: str) -> None:
    from core.browser.browser import RunningBrowser  # it loads Playwright

    browser = RunningBrowser(RenderOptions.render_memory << 20)
    await browser.start(path)
    await browser.close()
