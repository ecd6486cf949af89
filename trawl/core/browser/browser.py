"""One Chromium process and its tabs, from its start until it is closed, dies or hangs. It lives on an event loop."""

import asyncio
import os
import re
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Self

from playwright.async_api import Browser, Error, Playwright, async_playwright

from trawl.core.browser import chromium, keeper
from trawl.core.browser.load import PageLoad
from trawl.core.browser.proxy import Proxy
from trawl.core.browser.tab import Brief, RenderedPage, Tab, TabFailed
from trawl.core.processes import resident_memory

START_SECONDS = 90.0
HANG_SECONDS = 15.0  # for the browser itself to answer, whatever its pages do
PAGES_A_TAB = 100  # a renderer grows with each
_WATCH_EVERY = 0.25
_NO_SANDBOX = "its sandbox is not available. Permit user namespaces, or install the package chromium-sandbox"
_INHERITED = ("PATH", "TZ", "PYTHONPATH", "LD_LIBRARY_PATH", "CHROME_DEVEL_SANDBOX")  # and no secret of Trawl's


class Interrupted(TabFailed):
    """The cause may lie with another page."""


async def launch(setting: str | None, max_memory: int) -> "RunningBrowser":
    """Start the first Chromium that does start. Raises NoBrowser, with what each one said."""
    causes = []
    for path in chromium.candidates(setting) or [chromium.find(setting).path]:
        try:
            try:
                return await RunningBrowser(path, max_memory, sandbox=True).start()
            except chromium.NoSandbox:
                if os.geteuid() != 0:  # the scripts would have this user's files within reach
                    raise
                return await RunningBrowser(path, max_memory, sandbox=False).start()
        except chromium.NoBrowser as error:
            causes.append(str(error))
    raise chromium.NoBrowser("; ".join(causes))


class RunningBrowser:
    def __init__(self, path: str, max_memory: int, *, sandbox: bool) -> None:
        self.path, self.has_sandbox = path, sandbox
        self.trouble: str | None = None  # why it has ended
        self.navigation_headers: dict[str, dict[str, str]] = {}  # by scheme
        self._max_memory = max_memory
        self._folder, self._proxy = keeper.Folder(), Proxy()
        self._driver: Playwright | None = None
        self._browser: Browser
        self._idle: list[Tab] = []
        self._ended = asyncio.Event()
        self._killed_at = float("-inf")  # a process that took too much memory
        self._watcher: asyncio.Task[None] | None = None

    async def start(self) -> Self:
        """Start the browser. Raises NoBrowser."""
        folder, proxy = self._folder.path, self._proxy
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            profile = self._folder.hand_over()
            command = chromium.command(self.path, profile, proxy.port, proxy.key_hash, sandbox=self.has_sandbox)
            async with asyncio.timeout(START_SECONDS):
                with _temporary_files_in(folder):
                    self._driver = await async_playwright().start()
                self._browser = await self._driver.chromium.launch(
                    executable_path=sys.executable,
                    args=["-P", "-m", keeper.__name__, str(folder), *command],
                    ignore_default_args=True,
                    env={**inherited, "HOME": str(profile), "TMPDIR": str(folder)},
                    handle_sigint=False,
                    handle_sigterm=False,  # a worker that is told to stop ends its pages first
                    timeout=0,
                )
                self._idle.append(tab := await Tab.open(self._browser, self._proxy))
                self.navigation_headers = {each: await tab.navigation_headers(each) for each in ("http", "https")}
        except (Error, OSError) as error:
            await self.close()
            as_whom = f" as the user {keeper.UNPRIVILEGED}" if os.geteuid() == 0 else ""
            failure = chromium.NoSandbox if (cause := _cause(error)) == _NO_SANDBOX else chromium.NoBrowser
            raise failure(f"{self.path} does not start{as_whom} on {socket.gethostname()}: {cause}") from None
        except asyncio.CancelledError:
            await self.close()
            raise
        self._watcher = asyncio.create_task(self._watch())
        return self

    @property
    def version(self) -> str:
        return self._browser.version

    async def render(self, load: PageLoad, brief: Brief) -> RenderedPage:
        """Run a page in a tab, and return what it came to show. Raises TabFailed."""
        rendering, ended = asyncio.create_task(self._render(load, brief)), asyncio.create_task(self._ended.wait())
        await asyncio.wait([rendering, ended], return_when=asyncio.FIRST_COMPLETED)
        ended.cancel()
        if rendering.cancel():
            raise Interrupted(self.trouble)
        return rendering.result()

    async def close(self) -> None:
        self._end("the browser was closed")
        if self._watcher:
            self._watcher.cancel()
        driver, self._driver = self._driver, None
        if driver:
            with suppress(TimeoutError):
                await asyncio.wait_for(driver.stop(), 5)
        await asyncio.to_thread(self._proxy.close)
        self._folder.remove()

    async def _render(self, load: PageLoad, brief: Brief) -> RenderedPage:
        began = monotonic()
        try:
            tab = self._idle.pop() if self._idle else await Tab.open(self._browser, self._proxy)
        except Error as error:
            self._end(f"the browser opens no tab: {_cause(error)}")
            raise Interrupted(self.trouble) from None
        try:
            snapshot = await tab.render(load, brief)
        except TabFailed as failure:
            await tab.close()
            if not await self._answers():
                self._end("the browser crashed")
            if tab.crashed and tab.committed and self._killed_at > began:
                raise TabFailed(self._too_large) from None
            if self.trouble or tab.crashed or not tab.committed:
                raise Interrupted(self.trouble or str(failure)) from None
            raise
        if tab.pages < PAGES_A_TAB and not snapshot.is_late:
            self._idle.append(tab)
        else:
            await tab.close()
        return snapshot

    async def _answers(self) -> bool:
        """Playwright tells of a dead browser's pages before `is_connected` knows of the browser itself."""
        try:
            await (await self._browser.new_browser_cdp_session()).detach()
        except Error:
            return False
        return True

    async def _watch(self) -> None:
        """Kill each of its processes that outgrows the limit, and end the browser if it no longer answers."""
        try:
            session = await asyncio.wait_for(self._browser.new_browser_cdp_session(), HANG_SECONDS)
            while True:
                found = await asyncio.wait_for(session.send("SystemInfo.getProcessInfo"), HANG_SECONDS)
                for process in found["processInfo"]:
                    if resident_memory(process["id"]) <= self._max_memory:
                        continue
                    if process["type"] != "renderer":
                        return self._end(self._too_large)
                    self._killed_at = monotonic()
                    with suppress(OSError):
                        os.kill(process["id"], signal.SIGKILL)
                await asyncio.sleep(_WATCH_EVERY)
        except TimeoutError:
            self._end("the browser hung")
        except Error:
            self._end("the browser crashed")

    @property
    def _too_large(self) -> str:
        return f"it took over {self._max_memory >> 20:,} MiB of memory (--render-memory)"

    def _end(self, trouble: str) -> None:
        self.trouble = self.trouble or trouble
        self._folder.release()
        self._ended.set()


@contextmanager
def _temporary_files_in(folder: Path) -> Iterator[None]:
    """Set TMPDIR for a while, since Playwright's driver takes this process's environment."""
    before = os.environ.get("TMPDIR")
    os.environ["TMPDIR"] = str(folder)
    try:
        yield
    finally:
        os.environ.pop("TMPDIR")
        os.environ.update({"TMPDIR": before} if before else {})


def _cause(error: Exception) -> str:
    """The gist of Playwright's long message, which quotes what Chromium said."""
    text = str(error)
    if re.search(r"(?i)sandbox|new namespace", text.replace("--no-sandbox", "")):
        return _NO_SANDBOX
    said = [line.partition("[err] ")[2] for line in text.splitlines() if "[err] " in line]
    return (said[-1] if said else text.partition("\n")[0])[:300] or f"no answer within {START_SECONDS:g} s"
