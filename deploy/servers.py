"""Finds MongoDB and Redis on this machine, or installs them from conda-forge."""

import asyncio
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from trawl.core.errors import TrawlError
from trawl.core.files import replacing
from trawl.core.settings import Settings
from trawl.deploy import locks

# MongoDB opens only the files of its own release or the one before, so the series is pinned.
OWN_SERIES = (8, 0)
_MONGODB, _REDIS = "mongodb {}.*", "redis-server >=7,<9"
OLDEST = {"mongod": (7, 0), "redis-server": (6, 2)}
_VARIABLES = {"mongod": "TRAWL_MONGO_URL", "redis-server": "TRAWL_REDIS_URL"}


def program(settings: Settings, name: str, tell: Callable[[str], None]) -> Path:
    """The path of `mongod` or `redis-server`, for new data. The first use on a machine may download it."""
    found = shutil.which(name)
    if found and _version(found) >= OLDEST[name]:
        return Path(found).absolute()
    return _installed(settings, name, _MONGODB.format(_dotted(OWN_SERIES)) if name == "mongod" else _REDIS, tell)


def mongod_for(settings: Settings, data: Path, tell: Callable[[str], None]) -> Path:
    """The path of a `mongod` that can open a data folder: one of the series that has written it, if any has."""
    mark, found = data / "trawl-series", shutil.which("mongod")
    offered = _version(found) if found else ()
    if mark.exists():
        series = tuple(map(int, mark.read_text().split(".")))
    elif offered < OLDEST["mongod"] or (offered < OWN_SERIES and _may_be_ours(settings, data)):
        series = OWN_SERIES
    else:
        series = offered
    if found and offered == series:
        path = Path(found).absolute()
    else:
        series = max(series, OWN_SERIES)  # it also opens the files of the one before
        path = _installed(settings, "mongod", _MONGODB.format(_dotted(series)), tell)
    if not mark.exists() or mark.read_text() != _dotted(series):
        with replacing(mark) as file:
            file.write(_dotted(series).encode())
    return path


def _may_be_ours(settings: Settings, data: Path) -> bool:
    """Whether data without a mark was written by the series that Trawl installs, whose WiredTiger is 11.3."""
    turtle = data / "WiredTiger.turtle"
    ours = _prefix(settings, _MONGODB.format(_dotted(OWN_SERIES))).exists()
    return turtle.exists() and (ours or "major=11,minor=3" in turtle.read_text())


def _dotted(series: tuple[int, ...]) -> str:
    return ".".join(map(str, series))


def _prefix(settings: Settings, package: str) -> Path:
    return settings.cache / "servers" / re.sub(r"\W+", "-", package).strip("-")


def _installed(settings: Settings, name: str, package: str, tell: Callable[[str], None]) -> Path:
    prefix = _prefix(settings, package)
    folder = prefix.parent
    finished = prefix / ".installed"
    if not finished.exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with locks.hold(folder / "install.lock"):
                if not finished.exists():
                    tell(f"Installing {name} from conda-forge into {folder} (once)")
                    _install(package, prefix, folder / "downloads")
                    finished.touch()
        except Exception as error:  # rattler has a dozen unrelated exception types
            raise TrawlError(
                f"could not install {name} from conda-forge: {' '.join(str(error).split())[:300]}\n"
                f"Check the network and try again; or put {package} on PATH; "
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
