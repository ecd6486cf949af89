"""The audit as a step in CI: its files, and the verdict of --fail-on."""

from importlib import import_module

from analysis.base import Query
from analysis.spider.audit import stored, wording
from analysis.spider.audit.issues import SEVERITIES, reaches
from core import files
from core.errors import TrawlError
from core.store.connections import Document
from core.store.runs import Run, State
from core.text import counted


def conclude(query: Query) -> None:
    """Write the files that the query's options ask for. Then raise TrawlError if the run fails --fail-on."""
    for name in ("junit", "markdown"):
        if path := query.options.get(name):
            with files.output(path) as stream:
                import_module(f"{__package__}.{name}").write(query, stream)
    if threshold := query.options.get("fail_on"):
        if failure := verdict(query.run, stored.summary(query), threshold):
            raise TrawlError(f"--fail-on {threshold} is not met: {failure}")
        query.say(f"Passed: --fail-on {threshold} is met")


def verdict(run: Run, facts: Document, threshold: str) -> str | None:
    """Why the run fails, if it does."""
    faults = wording.by_severity(facts)
    found = [counted(faults[each], each) for each in SEVERITIES if faults[each] and reaches(each, threshold)]
    return "; ".join([*obstacles(run, facts), *([f"the audit has {' and '.join(found)}"] if found else [])]) or None


def obstacles(run: Run, facts: Document) -> list[str]:
    """Why a run cannot pass even without a finding."""
    unfinished = [f"{run.name} is {run.state}"] if run.state is not State.DONE else []
    plain = (each["count"] for each in facts["unchecked"] if each["reason"] == "unaudited")
    unaudited = [f"{counted(count, 'page was', 'pages were')} fetched without --audit" for count in plain]
    return [*unfinished, *unaudited, *wording.dead_seeds(facts)]
