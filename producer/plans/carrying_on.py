"""The options of a run that a new command carries on. What restrains the run stays until it is typed anew."""

from dataclasses import replace
from typing import Any, TypeVar

from trawl.core.jobs.options import Options
from trawl.core.store.runs import Run, State
from trawl.core.text import counted

T = TypeVar("T", bound=Options)
_WHOM = {"exclude", "www", "resolver"}
_HOW_FAST = {"rate", "concurrency", "per_address", "delay", "per_host", "retries"}
_UNDER_WHAT_NAME = {"agent", "robot", "headers"}
# A run that is done is carried on in order to go further, so there these are as the command has them.
_HOW_FAR = {"max", "depth", "max_queries", "include", "path_allow_list", "path_ignore_list", "ignore_domain_paths"}


def options_for(run: Run, asked: T, *, anew: bool = False) -> tuple[T, list[str]]:
    """The options with which the run goes on, and lines that tell which it changes and which it keeps unasked.

    A run that is begun `anew` keeps only its exclusions.
    """
    stored = type(asked).from_document(run.options)
    lasting = _WHOM | _HOW_FAST | _UNDER_WHAT_NAME | (set() if run.state is State.DONE else _HOW_FAR)
    if anew:
        lasting = {"exclude"}
    differing = [name for name, value in asked.to_document().items() if run.options.get(name, value) != value]
    kept = {name: getattr(stored, name) for name in differing if name in lasting and not asked.is_given(name)}
    spellings = {name: flag.spelling for name, flag in asked.flags().items()}
    lines = [
        f"Kept: {flag} {_shown(stored, name)}"
        if name in kept
        else f"Changed: {flag} from {_shown(stored, name)} to {_shown(asked, name)}"
        for name, flag in spellings.items()
        if name in differing
    ]
    return replace(asked, **kept), lines


def _shown(options: Options, name: str) -> str:
    value: Any = getattr(options, name)
    if isinstance(value, bool):
        return "on" if value else "off"
    if value in (None, ()):
        return "none"
    if name == "ca_pem":
        return counted(value.count("BEGIN CERTIFICATE"), "certificate")
    if isinstance(value, tuple):  # it may be long, or secret
        return counted(len(value), "entry", "entries")
    return f"{value:g}" if isinstance(value, float) else str(value)
