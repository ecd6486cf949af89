"""The word lists and patterns in analysis/data."""

import re
import tomllib
import zlib
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any


def _read(name: str) -> str:
    return files(__package__).joinpath("data", name).read_text("utf-8")


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(_read(f"{name}.toml"))


@cache
def words(name: str) -> frozenset[str]:
    """Separated by white space. A line that begins with # is a comment."""
    lines = _read(f"{name}.txt").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


@cache
def pattern(path: str) -> re.Pattern[str]:
    """By its file and its keys, as in `finds.links.video`."""
    name, *keys = path.split(".")
    found: Any = table(name)
    for key in keys:
        found = found[key]
    return re.compile(found)


def fingerprint() -> str:
    """Changes when any list or pattern does."""
    names = sorted(file.name for file in files(__package__).joinpath("data").iterdir() if file.is_file())
    return f"{zlib.crc32(''.join(map(_read, names)).encode()):08x}"


@cache
def fingerprint_with_code() -> str:
    """Changes when any list, pattern or analysis does."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return f"{fingerprint()} {zlib.crc32(code):08x}"


def version_of(package: str, *tables: str) -> str:
    """Changes when a package's code does, or one of these tables."""
    code = sorted(file.read_text("utf-8") for file in files(package).iterdir() if file.name.endswith(".py"))
    return f"{zlib.crc32(''.join([*code, *(_read(f'{name}.toml') for name in tables)]).encode()):08x}"


@lru_cache(maxsize=50_000)
def fits(path: str, name: str) -> bool:
    """Whether a pattern is found in a header's name. The same few names come again and again."""
    return bool(pattern(path).search(name))
