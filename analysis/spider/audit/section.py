"""The audit's section of a spider run's report."""

from itertools import islice

from trawl.analysis.base import Column, Query
from trawl.analysis.report.page import MAX_ROWS, Figure, Fragment, Section, Table, command
from trawl.analysis.spider.audit import ANALYSIS, stored, wording
from trawl.analysis.spider.audit.issues import ISSUES, SEVERITIES
from trawl.core.store.connections import Document

ISSUE_COLUMNS = [
    *map(Column, ("issue", "severity")),
    *(Column(name, "number") for name in ("faults", "pages")),
    Column("advice", title="what to do"),
]
_FAULT_COLUMNS = [
    Column("issue"),
    Column("severity"),
    Column("problem"),
    Column("named", "url", "target"),
    Column("text"),
    Column("pages", "number"),
    Column("urls", "url", "on"),
]


def figures(query: Query) -> list[Figure]:
    faults = wording.by_severity(stored.summary(query))
    return [Figure(faults[each], each if faults[each] == 1 else f"{each}s") for each in SEVERITIES]


def by_issue(facts: Document) -> list[Document]:
    return [each | {"advice": ISSUES[each["issue"]].advice} for each in facts["issues"]]


def section(query: Query) -> Section:
    facts = stored.summary(query)
    faults = list(map(_with_places, islice(stored.faults(query), MAX_ROWS)))
    cut = wording.by_severity(facts).total() > len(faults)
    notes = wording.notes(facts)
    if cut or any(fault["findings"] > len(fault["examples"]) for fault in faults):
        notes.append(
            f"Long lists are cut here. `{command(query.run, 'analyze', 'audit', '--json')}` has every page and target"
        )
    tables = [
        Table(ISSUE_COLUMNS, by_issue(facts), "By issue"),
        Table(_FAULT_COLUMNS, faults, "The worst first", cut),
    ]
    blocks = [*(tables if faults else ()), *([Fragment("notes.html", {"notes": notes})] if notes else ())]
    return Section("Audit", blocks, f"{ANALYSIS.question} {wording.totals(facts)}.")


def _with_places(fault: Document) -> Document:
    def listed(field: str, whole: int) -> list[str]:
        named = list(dict.fromkeys(filter(None, (each[field] for each in fault["examples"]))))[:whole]
        return named + ([f"and {whole - len(named):,} more"] if 0 < len(named) < whole else [])

    return fault | {"named": listed("target", fault["targets"]), "urls": listed("url", fault["pages"])}
