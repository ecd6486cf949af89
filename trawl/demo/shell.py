"""A shell in which `trawl` is pointed at the made-up web, with a fleet and a folder that last as long as it does."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.resources import files
from pathlib import Path

from trawl.core.errors import TrawlError
from trawl.demo import census, posts, spider, warm
from trawl.demo.loopback import Web
from trawl.operations.messages import say


def run_shell(web: Web, scratch: Path, uninterrupted: Callable[[], AbstractContextManager[object]]) -> int:
    """Serve every site until the user leaves the shell, and return the shell's exit status."""
    folder = _fill_folder(web, scratch / "demo")
    trawl = _write_command(web, scratch / "bin")
    # Without the fleet's URLs, so that nothing typed here reaches a real fleet's data.
    env = {name: value for name, value in os.environ.items() if name not in ("TRAWL_MONGO_URL", "TRAWL_REDIS_URL")}
    env |= {
        "TRAWL_HOME": str(scratch / "home"),
        "TRAWL_WAYBACK_URL": "off",
        "PATH": os.pathsep.join([str(trawl.parent), str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PS1": "(demo) $ ",
        "HISTFILE": str(scratch / "history"),
    }
    # An rc file could put another `trawl` ahead on PATH.
    shell = ["bash", "--norc"] if shutil.which("bash") else ["sh"]
    try:
        up = ["up", "--workers", "1", "--site-workers", "1", "--render-workers", "0"]
        if subprocess.call([trawl, *up], env=env, stdin=subprocess.DEVNULL):
            raise TrawlError("the demo's fleet did not start")
        say()
        say("In this shell, `trawl` visits a made-up web. `exit` stops it, and removes these runs and files.")
        say("  lists: domains.csv, ours.txt")
        say(f"  sites: {web.url(spider.HOST)} {web.url(warm.HOST)} {web.url(posts.HOST, '/blog/')}")
        with subprocess.Popen(shell, cwd=folder, env=env) as process:
            try:
                return process.wait()
            finally:
                process.send_signal(signal.SIGHUP)  # if we are stopped first. A shell ignores SIGTERM
    finally:
        with uninterrupted():
            subprocess.call([trawl, "down"], env=env, stdin=subprocess.DEVNULL)


def _fill_folder(web: Web, folder: Path) -> Path:
    for site in (spider, warm, posts):
        site.populate(web)
    folder.mkdir()
    rows = (f"{rank},{name}\n" for rank, name in enumerate(census.populate(web), 1))
    (folder / "domains.csv").write_text("Rank,Domain\n" + "".join(rows))
    (folder / "ours.txt").write_text("".join(f"{host}\n" for host in census.populate_watched(web)))
    return folder


def _write_command(web: Web, folder: Path) -> Path:
    script = files(__package__).joinpath("trawl.sh").read_text("utf-8")
    words = {"python": [sys.executable], "flags": web.flags, "census_flags": web.census_flags}
    folder.mkdir()
    path = folder / "trawl"
    path.write_text(script.format_map({name: shlex.join(each) for name, each in words.items()}))
    path.chmod(0o700)
    return path
