"""Asks an analysis's question of a run."""

import difflib
import shlex

from trawl.analysis.base import Analysis, analyses_of
from trawl.core import kinds
from trawl.core.errors import InputError
from trawl.core.jobs import flags
from trawl.core.jobs.flags import Keywords
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run


def find_analysis(run: Run, name: str) -> Analysis:
    """The run's analysis of that name. Its `rows(Query(...))` are the answer."""
    offered = analyses_of(run.kind)
    if analysis := offered.get(name.lower().replace("_", "-")):
        return analysis
    close = difflib.get_close_matches(name, offered, n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"`trawl analyze {shlex.quote(run.name)}` lists them."
    if run.kind not in kinds.modules():
        hint = "Its job is not in TRAWL_KINDS here."
    raise InputError(f"a {run.kind} run has no analysis named '{name}'. {hint}")


def options_for(analysis: Analysis, keywords: Keywords) -> Document:
    """The `options` of a query. A switch that is off counts as not given. Raises InputError."""
    values = flags.read(analysis.options, keywords, analysis.name)
    return {name: value for name, value in values.items() if value is not False and value != ()}
