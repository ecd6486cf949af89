"""Asks a question of a run. Its status is in trawl.core.store.status, and its records are in trawl.analysis.export."""

import difflib
import shlex

from trawl.analysis.base import Analysis, analyses_of
from trawl.core.errors import InputError
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run


def find_analysis(run: Run, name: str, options: Document) -> Analysis:
    """The run's analysis of that name, if it can be asked with these options. Its `rows(Query(...))` are the answer."""
    offered = analyses_of(run.kind)
    analysis = offered.get(name.lower().replace("_", "-"))
    if analysis is None:
        close = difflib.get_close_matches(name, offered, n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"`trawl analyze {shlex.quote(run.name)}` lists them."
        raise InputError(f"a {run.kind} run has no analysis named '{name}'. {hint}")
    taken = {option.name: option for option in analysis.options}
    for key in options.keys() - taken.keys():
        raise InputError(f"{name} does not take --{key.replace('_', '-')}")
    for key in set(analysis.required) - options.keys():
        raise InputError(f"{name} needs {taken[key].opts[0]} {taken[key].metavar}")
    return analysis
