"""Checks the browser of --render by starting it, as a worker would."""

import asyncio

from trawl.core.browser import chromium
from trawl.core.browser.keeper import UNPRIVILEGED
from trawl.core.jobs.site_options import RenderOptions
from trawl.doctor import Diagnosis


def check(setting: str | None) -> Diagnosis:
    if not (setting or chromium.locate(setting)):  # nothing is wrong: it is optional
        message = "there is no Chromium on PATH, so this machine takes no work with --render"
        return Diagnosis("browser", "ok", message, f"{chromium.HOW_TO_GET}.")
    try:
        return asyncio.run(_start(setting))
    except chromium.NoBrowser as error:
        message, _, advice = str(error).partition(". ")
        return Diagnosis("browser", "warning", message, f"{advice or chromium.HOW_TO_GET}.")


async def _start(setting: str | None) -> Diagnosis:
    from trawl.core.browser.browser import launch  # it loads Playwright

    browser = await launch(setting, RenderOptions.render_memory << 20)
    await browser.close()
    message = f"Chromium {browser.version} ({browser.path}) starts, for --render"
    if browser.has_sandbox:
        return Diagnosis("browser", "ok", message)
    advice = "Permit user namespaces, or install the package chromium-sandbox."
    return Diagnosis("browser", "warning", f"{message}, as the user {UNPRIVILEGED} but without its sandbox", advice)
