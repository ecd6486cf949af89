"""Finds this machine's Chromium, and makes its command line."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trawl.core.errors import TrawlError

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
HOW_TO_GET = (
    "Install it (`apt install chromium`, `dnf install chromium`, or on Ubuntu Google Chrome's .deb, since a snap does "
    "not start in a service), or set TRAWL_CHROMIUM to its path"
)
_FEATURES = "--disable-features="


class NoBrowser(TrawlError):
    """Chromium is missing on this machine, or does not start."""


class NoSandbox(NoBrowser):
    """It does not start because this machine allows it no sandbox."""


class Chromium(NamedTuple):
    path: str
    version: str


def candidates(setting: str | None) -> list[str]:
    """The program that TRAWL_CHROMIUM names; without that, each one on PATH, once."""
    if setting:
        found = [shutil.which(os.path.expanduser(setting))]
    else:
        found = [shutil.which(name, path=folder) for name in NAMES for folder in os.get_exec_path()]
    by_file: dict[str, str] = {}
    for path in filter(None, found):
        by_file.setdefault(os.path.realpath(path), path)
    return list(by_file.values())


def locate(setting: str | None) -> str | None:
    return next(iter(candidates(setting)), None)


def find(setting: str | None) -> Chromium:
    """The first Chromium that tells its version. Raises NoBrowser, which says how to get one."""
    paths = candidates(setting)
    for path in paths:
        with suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run([path, "--version"], capture_output=True, timeout=60, check=True).stdout
            return Chromium(path, said.decode(errors="replace").strip())
    if paths:
        problem = " and ".join(f"`{path} --version` fails" for path in paths)
    else:
        problem = f"TRAWL_CHROMIUM is {setting}, which is no program" if setting else "there is none on PATH"
    raise NoBrowser(f"--render needs Chromium, and {problem}. {HOW_TO_GET}")


def command(path: str, profile: Path, proxy_port: int, proxy_key: str, *, sandbox: bool = True) -> list[str]:
    """The command line that starts Chromium.

    `proxy_key` is the hash of the one key whose certificate Chromium is to accept for every host.
    """
    listed = [line for line in Path(__file__).with_name("flags.txt").read_text().splitlines() if line.startswith("--")]
    features = [flag.removeprefix(_FEATURES) for flag in listed if flag.startswith(_FEATURES)]
    return [
        path,
        *(flag for flag in listed if not flag.startswith(_FEATURES)),
        _FEATURES + ",".join(features),  # Chromium reads only the last of a repeated flag
        f"--user-data-dir={profile}",
        f"--proxy-server=http://127.0.0.1:{proxy_port}",
        f"--ignore-certificate-errors-spki-list={proxy_key}",
        *([] if sandbox else ["--no-sandbox"]),
    ]
