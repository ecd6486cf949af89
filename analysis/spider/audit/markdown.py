"""An audit as Markdown, for a job's summary or a comment on a pull request."""

import re
from itertools import islice
from typing import BinaryIO

from trawl.analysis.base import Query
from trawl.analysis.masking import mask
from trawl.analysis.spider.audit import gate, stored, wording
from trawl.analysis.spider.audit.issues import ISSUES
from trawl.core.text import printable

MAX_FAULTS = 50
MAX_PAGES = 3  # named for one fault
MAX_CODE_LENGTH = 200


def write(query: Query, stream: BinaryIO) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"code": code, "number": "{:,}".format}
    facts = stored.summary(query)
    text = environment.get_template("markdown.md.jinja").render(
        run=query.run,
        facts=facts,
        verdict=gate.verdict(query) if query.options.get("fail_on") else None,
        faults=list(islice(stored.faults(query), MAX_FAULTS)),
        left=max(0, wording.by_severity(facts).total() - MAX_FAULTS),
        issues=ISSUES,
        wording=wording,
        most_pages=MAX_PAGES,
    )
    stream.write(text.encode())


def code(text: str | None) -> str:
    """Any text as a code span in a table's cell. There it can be no markup, link or @mention."""
    if not text:
        return ""
    text = mask(text)
    text = printable(text if len(text) <= MAX_CODE_LENGTH else text[:MAX_CODE_LENGTH] + "…")
    text = re.sub(r"\\*\|", r"\\|", text)  # a backslash before it would undo the escape
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
