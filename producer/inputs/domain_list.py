"""Streams a list of domains: in order, each once, with an account of the rows that were left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from operator import itemgetter
from typing import NamedTuple

from core.errors import InputError
from core.net.guard import to_exclusion
from core.net.names import to_domain, to_domains
from core.text import counted, printable
from producer.inputs import streams
from producer.inputs.layout import Layout, domain_rows, is_comment, sniff, to_ranks
from producer.inputs.repeats import Seen
from producer.inputs.rows import Row, row_blocks

MAX_ROWS = 100_000_000
MAX_EXCLUSIONS = 100_000  # they are stored in the run's one document
LOOK_AHEAD = 10_000  # lines, for the first domain
_SAMPLE = 200
_EXAMPLES = 5
_EMPTY, _INVALID, _COMMENTED = "empty", "without a valid domain", "beginning with #"
_NO_LIST = re.compile(r"\s*<(!doctype|html|\?xml|head|body|!--)", re.IGNORECASE).match


class Entries(NamedTuple):
    domains: list[str]
    ranks: list[int | None] | None  # None when the list has no rank column


class DomainList:
    """Can be read once. Raises InputError, at any point, for a file that cannot be read to its end."""

    def __init__(self, path: str, *, column: str | None = None, limit: int | None = None) -> None:
        self.path = path
        self.column = column
        self.limit = limit
        self.total = 0
        self.repeats = 0
        self.skipped: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)
        self._choice: str | None = None
        self._guessing = False
        self._guessed: str | None = None  # the first name whose letters had to be guessed

    def __iter__(self) -> Iterator[Entries]:
        blocks = streams.line_blocks(self.path, self._note_guess)
        start, layout = self._look_ahead(blocks)
        self._choice = layout.choice
        seen = Seen()
        for numbers, rows in row_blocks(chain([start], blocks), layout.separator):
            if numbers and numbers[-1] - layout.header_line > MAX_ROWS:
                raise InputError(f"{streams.label(self.path)} has more than {MAX_ROWS:,} rows, the limit; split it")
            at = sum(number <= layout.header_line for number in numbers[: layout.header_line])
            while at < len(rows):
                # Never past the limit: what follows it is neither read nor reported.
                end = at + self.limit - self.total if self.limit else len(rows)
                entries = self._entries(numbers[at:end], rows[at:end], layout, seen)
                self.total += len(entries.domains)
                if entries.domains:
                    yield entries
                if self.total == self.limit:
                    return
                at = end
        if not self.total:
            raise self._no_domain()

    def notes(self) -> list[str]:
        """What was left out, for the user."""
        notes = [
            f"Skipped {counted(count, 'empty row') if why == _EMPTY else counted(count, 'row') + ' ' + why}: "
            f"{'line' if count == 1 else 'lines'} {', '.join(self._examples[why])}{', ...' * (count > _EXAMPLES)}"
            for why, count in self.skipped.items()
        ]
        if self.repeats:
            notes.append(f"Dropped {counted(self.repeats, 'repeat')}")
        if self._choice:
            notes.append(f"Read the domains in column {self._choice}; --column chooses another")
        if self._guessed:
            notes.append(
                f"The list is not UTF-8, so it was read as Windows-1252, as in '{printable(self._guessed)}'. "
                "If that is wrong, save it as UTF-8"
            )
        return notes

    def _note_guess(self) -> None:
        self._guessing = True

    def _look_ahead(self, blocks: Iterator[list[str]]) -> tuple[list[str], Layout]:
        lines: list[str] = []
        barren = 0  # lines known to hold no domain
        for block in chain(blocks, [[]]):
            lines += block
            if _NO_LIST(" ".join(lines[:5])):
                raise self._no_domain("; it is a web page or an XML file, not a list")
            while len(lines) - barren >= _SAMPLE and barren < LOOK_AHEAD:
                if domain_rows(lines[barren : barren + _SAMPLE]):
                    break
                barren += _SAMPLE
            if barren >= LOOK_AHEAD:
                raise self._no_domain(f" in its first {LOOK_AHEAD:,} lines")
            sample = lines[: barren + _SAMPLE]
            found = domain_rows(sample[barren:])
            if found >= 5 or (found and (not block or len(lines) >= barren + _SAMPLE)):
                return lines, sniff(sample, self.column)
        first = next((line for line in lines if line.strip()), None)
        raise self._no_domain(f"; it begins {printable(first[:60])!r}" if first else "; it is empty")

    def _no_domain(self, detail: str = "") -> InputError:
        where = f"column {printable(self.column)} of " if self.column else ""
        return InputError(f"found no domain in {where}{streams.label(self.path)}{detail}")

    def _entries(self, numbers: Sequence[int], rows: list[Row], layout: Layout, seen: Seen) -> Entries:
        cells = _column(rows, layout.domain)
        if layout.backwards:
            cells = [".".join(reversed(cell.strip().split("."))) for cell in cells]
        if self._guessing and not self._guessed:
            self._guessed = next((cell.strip()[:60] for cell in cells if not cell.strip().isascii()), None)
        found = to_domains(cells)
        if layout.domain and "#" in "".join(_column(rows, 0)):
            found = [None if row and is_comment(row[0]) else domain for domain, row in zip(found, rows, strict=True)]
        if not all(found):
            found = [
                domain or self._second_look(number, row, cell)
                for domain, number, row, cell in zip(found, numbers, rows, cells, strict=True)
            ]
            rows = list(compress(rows, found))
        domains = list(filter(None, found))
        ranks = None if layout.rank is None else to_ranks(_column(rows, layout.rank))
        for place in reversed(seen.admit(domains)):
            self.repeats += 1
            del domains[place]
            if ranks:
                del ranks[place]
        return Entries(domains, ranks)

    def _second_look(self, number: int, row: Row, cell: str) -> str | None:
        """A domain with a remark after it is taken. Any other row but a comment is counted as skipped."""
        first, *remarks = re.split(r"[,;\t]", re.split(r"\s#", cell)[0])
        domain = to_domain(first)
        if row and is_comment(row[0]):
            if not domain:
                return None
            why = _COMMENTED
        elif domain and not any(map(to_domain, remarks)):
            return domain
        else:
            why = _INVALID if any(each.strip(' \t\xa0,;"') for each in row) else _EMPTY
        self.skipped[why] += 1
        if self.skipped[why] <= _EXAMPLES:
            shown = cell.strip()[:40] if why != _EMPTY else ""
            self._examples[why].append(f"{number} ({printable(shown)})" if shown else str(number))
        return None


def _column(rows: list[Row], column: int) -> list[str]:
    try:
        return list(map(itemgetter(column), rows))
    except IndexError:
        return [row[column] if column < len(row) else "" for row in rows]


def read_exclusions(path: str) -> tuple[str, ...]:
    """Names and networks that asked to be left alone. An entry that cannot be read is an error, never skipped."""
    found: dict[str, None] = {}
    for number, text in streams.entries(path):
        words = [word for each in re.split(r"[\s,;]+", text) if (word := each.strip("\"'"))]
        entries = [to_exclusion(word) for word in words]
        if not found and not any(entries) and re.fullmatch(r"(?i)\W*(domain|name|host|network|exclude)s?\W*", text):
            continue  # a header
        if None in entries:
            raise InputError(
                f"{streams.label(path)}, line {number}: '{printable(words[entries.index(None)][:80])}' is not a name, "
                "an address or a network. Put # before a remark"
            )
        found |= dict.fromkeys(filter(None, entries))
        if len(found) > MAX_EXCLUSIONS:
            raise InputError(f"{streams.label(path)} has more than {MAX_EXCLUSIONS:,} entries, the limit")
    return tuple(found)
