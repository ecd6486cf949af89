"""Finds MongoDB and Redis on this machine, or installs them from conda-forge."""

import asyncio
import fcntl
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from core.errors import TrawlError
from core.settings import Settings

# MongoDB opens only the files of its own release or the one before, so the series is pinned.
PACKAGES = {"mongod": "mongodb 8.0.*", "redis-server": "redis-server >=7,<9"}
OLDEST = {"mongod": (7, 0), "redis-server": (6, 2)}
_VARIABLES = {"mongod": "TRAWL_MONGO_URL", "redis-server": "TRAWL_REDIS_URL"}


def program(settings: Settings, name: str, tell: Callable[[str], None]) -> Path:
    """The path of `mongod` or `redis-server`. The first use on a machine may download it."""
    found = shutil.which(name)
    if found and _version(found) >= OLDEST[name]:
        return Path(found).absolute()
    folder = settings.cache / "servers"
    prefix = folder / re.sub(r"\W+", "-", PACKAGES[name]).strip("-")
    finished = prefix / ".installed"
    if not finished.exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "install.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not finished.exists():
                    tell(f"Installing {name} from conda-forge into {folder} (once)")
                    _install(PACKAGES[name], prefix, folder / "downloads")
                    finished.touch()
        except Exception as error:  # rattler has a dozen unrelated exception types
            raise TrawlError(
                f"could not install {name} from conda-forge: {' '.join(str(error).split())[:300]}\n"
                f"Check the network and try again; or put {name} {'.'.join(map(str, OLDEST[name]))} or newer on PATH; "
                f"or set {_VARIABLES[name]} to a server of your own."
            ) from None
    return prefix / "bin" / name


def _version(path: str) -> tuple[int, ...]:
    try:
        banner = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=30, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    match = re.search(r"v=?(\d+)\.(\d+)", banner)
    return tuple(map(int, match.groups())) if match else ()


def _install(spec: str, prefix: Path, downloads: Path) -> None:
    import rattler

    async def solve_and_install() -> None:
        gateway = rattler.Gateway(cache_dir=downloads / "index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    asyncio.run(solve_and_install())
    shutil.rmtree(downloads / "packages", ignore_errors=True)
