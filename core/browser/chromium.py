"""Finds this machine's Chromium, and makes its command line."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from core.errors import TrawlError

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
HOW_TO_GET = (
    "Install it (`apt install chromium`, `dnf install chromium`, or Google Chrome), or set TRAWL_CHROMIUM to its path"
)
_FEATURES = "--disable-features="


class NoBrowser(TrawlError):
    """Chromium is missing on this machine, or does not start."""


class Chromium(NamedTuple):
    path: str
    version: str


def locate(setting: str | None) -> str | None:
    """The program that TRAWL_CHROMIUM names; without that, the first on PATH."""
    return next(filter(None, map(shutil.which, [os.path.expanduser(setting)] if setting else NAMES)), None)


def find(setting: str | None) -> Chromium:
    """A Chromium that answers. Raises NoBrowser, which says how to get one."""
    path = locate(setting)
    if path is None:
        problem = f"TRAWL_CHROMIUM is {setting}, which is no program" if setting else "there is none on PATH"
    else:
        try:
            said = subprocess.run([path, "--version"], capture_output=True, timeout=60, check=True).stdout
            return Chromium(path, said.decode(errors="replace").strip())
        except (OSError, subprocess.SubprocessError):
            problem = f"`{path} --version` fails"
    raise NoBrowser(f"--render needs Chromium, and {problem}. {HOW_TO_GET}")


def command(path: str, profile: Path, proxy_port: int, proxy_key: str) -> list[str]:
    """`proxy_key` is the hash of the one key whose certificate Chromium is to accept for every host."""
    listed = [line for line in Path(__file__).with_name("flags.txt").read_text().splitlines() if line.startswith("--")]
    features = [flag.removeprefix(_FEATURES) for flag in listed if flag.startswith(_FEATURES)]
    return [
        path,
        *(flag for flag in listed if not flag.startswith(_FEATURES)),
        _FEATURES + ",".join(features),  # Chromium reads only the last of a repeated flag
        f"--user-data-dir={profile}",
        f"--proxy-server=http://127.0.0.1:{proxy_port}",
        f"--ignore-certificate-errors-spki-list={proxy_key}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),  # as root it does not start otherwise
    ]
