"""Finds what a kind of job offers to `analyze`, `report` and `export`, in its package."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from trawl.core.kinds import KINDS


def module_of(kind: str, name: str) -> ModuleType | None:
    package = kind in KINDS and KINDS[kind].analysis
    path = f"{package}.{name.replace('-', '_')}"
    return import_module(path) if package and find_spec(path) else None


def _listed(attribute: str) -> dict[str, list[str]]:
    return {kind: getattr(import_module(each.analysis), attribute, []) for kind, each in KINDS.items() if each.analysis}


ANALYSES = _listed("ANALYSES")
OWN_FORMATS = {name: kind for kind, names in _listed("FORMATS").items() for name in names}
