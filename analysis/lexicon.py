"""The word lists and patterns in analysis/data."""

import tomllib
from functools import cache
from importlib.resources import files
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
