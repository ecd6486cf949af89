"""An audit as JUnit XML: a test case for each fault, which fails if it reaches --fail-on, or else is an error."""

from collections import defaultdict
from itertools import islice
from typing import BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from trawl.analysis.base import Query
from trawl.analysis.masking import mask
from trawl.analysis.spider.audit import gate, stored, wording
from trawl.analysis.spider.audit.issues import ERROR, ISSUES, reaches
from trawl.core.store.connections import Document
from trawl.core.text import counted, for_xml, printable

MAX_CASES = 5000  # the worst faults


def write(query: Query, stream: BinaryIO) -> None:
    facts, threshold = stored.summary(query), query.options.get("fail_on", ERROR)
    suites: dict[str, list[Element]] = defaultdict(list)
    verdict = gate.verdict(query)
    # Beside faults that fail already, the gaps are only told.
    crawled = None
    if verdict.gaps:
        crawled = "system-out" if verdict.faults else "failure"
    suites["crawl"].append(_case("crawl", "the site was crawled", crawled, "; ".join(verdict.gaps)))
    for fault in islice(stored.faults(query), MAX_CASES):
        outcome = "failure" if reaches(fault["severity"], threshold) else "system-out"
        suites[fault["issue"]].append(_case(fault["issue"], fault["name"], outcome, _message(fault), _details(fault)))
    if (left := wording.by_severity(facts).total() - MAX_CASES) > 0:
        more = f"{counted(left, 'more fault')}, which `trawl analyze RUN audit --json` lists"
        suites["crawl"].append(_case("crawl", "not listed", "skipped", more))
    for gap in wording.unchecked(facts):
        suites["not-checked"].append(_case("not-checked", gap.name, "skipped", str(gap)))
    title = query.run.series or query.run.name
    root = Element("testsuites", _counts([case for cases in suites.values() for case in cases]), name=title)
    for name, cases in suites.items():
        SubElement(root, "testsuite", _counts(cases), name=name).extend(cases)
    ElementTree.indent(root)
    stream.write(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _message(fault: Document) -> str:
    problem = fault["problem"] and f" ({fault['problem']})"
    return f"{fault['severity']}: {fault['issue']}{problem}, on {counted(fault['pages'], 'page')}"


def _details(fault: Document) -> list[str]:
    places = [" -> ".join(filter(None, [each["url"], each["target"]])) for each in fault["examples"]]
    left = fault["findings"] - len(places)
    text = [f"Text: {fault['text']}"] if fault["text"] else []
    return [ISSUES[fault["issue"]].advice, *text, *places, *([f"and {left:,} more"] if left else [])]


def _case(suite: str, name: str, outcome: str | None, message: str, lines: list[str] | None = None) -> Element:
    case = Element("testcase", classname=suite, name=_safe(name))
    if outcome:
        attributes = {} if outcome == "system-out" else {"message": _safe(message)}
        SubElement(case, outcome, attributes).text = "\n".join(map(_safe, [message, *(lines or ())]))
    return case


def _safe(text: str) -> str:
    """Mask a text and make it safe for XML. Jenkins and GitLab attach the file that `[[ATTACHMENT|path]]` names."""
    return for_xml(printable(mask(text))).replace("[[ATTACHMENT", "[ [ATTACHMENT")


def _counts(cases: list[Element]) -> dict[str, str]:
    failures, skipped = (sum(case.find(tag) is not None for case in cases) for tag in ("failure", "skipped"))
    return {"tests": str(len(cases)), "failures": str(failures), "errors": "0", "skipped": str(skipped)}
