"""Imports the old module paths in moved.toml, and runs `python -m analysis.NAME`."""

import sys
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PACKAGES = ("analysis.", "core.", "producer.", "trawl.", "workers.")


@cache
def table() -> dict[str, Any]:
    import tomllib

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _homes(old: str) -> list[str] | None:
    if old.startswith("analysis.") and old.count(".") == 1:
        name = old.removeprefix("analysis.")
        offered = import_module("analysis.registry").ANALYSES
        if homes := [f"analysis.{kind}.{name}" for kind in offered if name.replace("_", "-") in offered[kind]]:
            return homes
    found: list[str] | None = table()["modules"].get(old)
    return found


def _look_up(old: str, name: str) -> Any:
    for home in map(import_module, _homes(old) or ()):
        if hasattr(home, new := table()["names"].get(f"{old}.{name}", name)):
            return getattr(home, new)
    raise AttributeError(f"module '{old}' has no attribute '{name}'")


class Importer:
    """Python asks it last, so a module that exists costs nothing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        homes = _homes(name) if name.startswith(_PACKAGES) else None
        return None if homes is None else ModuleSpec(name, self, is_package=not homes)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)

    def get_code(self, name: str) -> CodeType:
        """What `python -m analysis.NAME` runs."""
        analysis = name.removeprefix("analysis.").replace("_", "-")
        return compile(f"from analysis.base import script; script({analysis!r})", name, "exec")


def install() -> None:
    sys.meta_path.append(Importer())
