"""Groups findings into faults. A fault is mended once, however many pages have it."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from trawl.analysis.spider.audit.issues import ERROR, ISSUES
from trawl.core.store.connections import Document

MAX_EXAMPLES = 20  # findings that a fault names; all are counted
_ORDER = {issue: place for place, issue in enumerate(ISSUES)}
_EXAMPLE = ("url", "target", "text", "problem", "final")


def _best_first(finding: Document) -> tuple[float, str, str]:
    return -finding["rank"], finding["url"], finding["target"] or ""


@dataclass(slots=True)
class _Fault:
    findings: int = 0
    pages: int = 0
    weight: float = 0.0
    last_url: str = ""
    causes: set[int] = field(default_factory=set)
    best: list[Document] = field(default_factory=list)

    def add(self, finding: Document) -> None:
        self.findings += 1
        self.causes.add(finding["cause"])
        if finding["url"] != self.last_url:
            self.last_url = finding["url"]
            self.pages += 1
            self.weight += finding["rank"]
        self.best.append(finding)
        if len(self.best) == 4 * MAX_EXAMPLES:
            self.best = sorted(self.best, key=_best_first)[:MAX_EXAMPLES]

    def row(self) -> Document:
        best = sorted(self.best, key=_best_first)[:MAX_EXAMPLES]
        counts = {"pages": self.pages, "targets": len(self.causes), "findings": self.findings}
        examples = [{"url": each["url"], "target": each["target"]} for each in best]
        first = {name: best[0][name] for name in ("issue", "severity", "name", *_EXAMPLE)}
        return first | counts | {"weight": round(min(1.0, self.weight), 12), "examples": examples}


class Faults:
    """Takes stored findings. Within a fault, those of one page must come together."""

    def __init__(self) -> None:
        self._by_key: dict[Hashable, _Fault] = defaultdict(_Fault)
        self._pages: dict[str, set[int]] = defaultdict(set)

    def add(self, key: Hashable, finding: Document) -> None:
        self._by_key[key].add(finding)
        self._pages[finding["issue"]].add(hash(finding["url"]))

    def worst_first(self) -> dict[Hashable, Document]:
        """A row for each key. Errors come first, and then what holds the most PageRank."""

        def order(item: tuple[Hashable, Document]) -> tuple[object, ...]:
            row = item[1]
            tie = _ORDER[row["issue"]], row["url"], row["target"] or ""
            return row["severity"] != ERROR, -row["weight"], -row["pages"], *tie

        return dict(sorted(((key, fault.row()) for key, fault in self._by_key.items()), key=order))

    def by_issue(self) -> list[Document]:
        """The counts of each issue that was found."""
        faults, findings = Counter[str](), Counter[str]()
        for fault in self._by_key.values():
            faults[fault.best[0]["issue"]] += 1
            findings[fault.best[0]["issue"]] += fault.findings
        return [
            {"issue": word, "severity": issue.severity, "faults": faults[word], "findings": findings[word]}
            | {"pages": len(self._pages[word])}
            for word, issue in ISSUES.items()
            if word in faults
        ]
