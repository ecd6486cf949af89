"""Streams a list of domains: in order, each once, with an account of the rows that were left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from operator import itemgetter
from typing import NamedTuple

from core.errors import InputError
from core.net.guard import to_exclusion
from core.net.names import to_domain, to_domains
from core.text import counted, printable
from producer.inputs.columns import Columns, count_domains, detect_columns, to_ranks
from producer.inputs.duplicates import DuplicateFilter
from producer.inputs.table import LOOK_AHEAD, Row, Table, has_data, is_blank, is_comment, split, without_comment

MAX_ROWS = 100_000_000
MAX_EXCLUSIONS = 100_000  # they are stored in the run's one document
_SAMPLE = 200
_EXAMPLES = 5
_EMPTY, _INVALID, _COMMENTED = "empty", "without a valid domain", "beginning with #"
_NO_LIST = re.compile(r"\s*<(!doctype|html|\?xml|head|body|!--)", re.IGNORECASE).match
_EXCLUSION_HEADER = re.compile(r"[^\w.]*(domain|name|host|network|exclude)s?\W*", re.IGNORECASE).fullmatch


class DomainBlock(NamedTuple):
    domains: list[str]
    ranks: list[int | None] | None  # None when the list has no rank column


class DomainList:
    """A file's domains, in blocks. It can be read once, and raises InputError wherever the file turns unreadable."""

    noun = "domain"  # what its blocks hold
    whole_urls = False  # whether more of a cell counts than its host

    def __init__(self, path: str, *, column: str | None = None, limit: int | None = None) -> None:
        self.path = path
        self.column = column
        self.limit = limit
        self.reading: tuple[object, ...] = column, limit  # all that decides what a file gives
        self.total = 0
        self.repeats = 0
        self.skipped: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)
        self._choice: str | None = None
        self._table = Table(path)
        self._last_found = 0  # the line of the latest domain
        self._guessed: str | None = None  # the first name whose letters had to be guessed

    def __iter__(self) -> Iterator[DomainBlock]:
        columns = detect_columns(self._sample(), self.column, whole_urls=self.whole_urls)
        self._choice = columns.choice
        seen = DuplicateFilter()
        for numbers, rows in self._table.blocks(columns.separator):
            if numbers and numbers[-1] - columns.header_line > MAX_ROWS:
                raise InputError(f"{self._table.name} has more than {MAX_ROWS:,} rows, the limit; split it")
            at = sum(number <= columns.header_line for number in numbers[: columns.header_line])
            while at < len(rows):
                # Never past the limit: what follows it is neither read nor reported.
                end = at + self.limit - self.total if self.limit else len(rows)
                block = self._block(numbers[at:end], rows[at:end], columns, seen)
                self.total += len(block.domains)
                if block.domains:
                    yield block
                if self.total == self.limit:
                    return
                at = end
                self._table.check_gap(numbers[min(at, len(rows)) - 1] - self._last_found, "a domain")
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

    def _sample(self) -> list[str]:
        """The first lines, with enough domains to tell the columns by. A slow pipe is awaited no longer than that."""
        lines, start, more = self._table.head, 0, True  # no line before `start` holds a domain
        while more:
            more = self._table.read_ahead(len(lines) + 1)
            if _NO_LIST(" ".join(lines[:5])):
                raise self._no_domain("; it is a web page or an XML file, not a list")
            while not (found := count_domains(lines[start : start + _SAMPLE])) and len(lines) >= start + _SAMPLE:
                start += _SAMPLE
                if start >= LOOK_AHEAD:
                    raise self._no_domain(f" in its first {LOOK_AHEAD:,} lines")
            if found >= 5 or (found and (not more or len(lines) >= start + _SAMPLE)):
                return lines[: start + _SAMPLE]
        first = next((line for line in lines if line.strip()), None)
        raise self._no_domain(f"; it begins {printable(first[:60])!r}" if first else "; it is empty")

    def _no_domain(self, detail: str = "") -> InputError:
        where = f"column {printable(self.column)} of " if self.column else ""
        return InputError(f"found no domain in {where}{self._table.name}{detail}")

    def _block(self, numbers: Sequence[int], rows: list[Row], columns: Columns, seen: DuplicateFilter) -> DomainBlock:
        if len(rows) > _EXAMPLES and is_blank(list(map("".join, rows))):  # in bulk, since there may be a million
            self.skipped[_EMPTY] += len(rows) - _EXAMPLES
            numbers, rows = numbers[:_EXAMPLES], rows[:_EXAMPLES]
        cells = _column(rows, columns.domain)
        if columns.backwards:
            cells = [".".join(reversed(cell.strip().split("."))) for cell in cells]
        if self._table.file.is_legacy and not self._guessed:
            self._guessed = next((cell.strip()[:60] for cell in cells if not cell.strip().isascii()), None)
        found = self._names(numbers, rows, cells, columns)
        if not all(found):
            numbers, rows = list(compress(numbers, found)), list(compress(rows, found))
        self._last_found = numbers[-1] if numbers else self._last_found
        domains = list(filter(None, found))
        ranks = None if columns.rank is None else to_ranks(_column(rows, columns.rank))
        for place in reversed(seen.add(domains)):
            self.repeats += 1
            del domains[place]
            if ranks:
                del ranks[place]
        return DomainBlock(domains, ranks)

    def _names(self, numbers: Sequence[int], rows: list[Row], cells: list[str], columns: Columns) -> list[str | None]:
        """What is stored for each row; None for one that is skipped."""
        found = to_domains(cells)
        if columns.domain and "#" in "".join(_column(rows, 0)):
            found = [None if row and is_comment(row[0]) else domain for domain, row in zip(found, rows, strict=True)]
        if not all(found):
            found = [
                domain or self._recover(number, row, cell)
                for domain, number, row, cell in zip(found, numbers, rows, cells, strict=True)
            ]
        return found

    def _recover(self, number: int, row: Row, cell: str) -> str | None:
        """The domain in a cell that has a remark after it. Any other row but a comment is counted as skipped."""
        first, *remarks = re.split(r"[,;\t]", re.split(r"\s#", cell)[0]) if cell else [""]
        domain = to_domain(first)
        if row and is_comment(row[0]):
            if not domain:
                return None
            why = _COMMENTED
        elif domain and not any(map(to_domain, remarks)):
            return domain
        else:
            why = _EMPTY if is_blank(row) else _INVALID
        self._skip(number, why, cell if why != _EMPTY else "")
        return None

    def _skip(self, number: int, why: str, cell: str) -> None:
        self.skipped[why] += 1
        if len(self._examples[why]) < _EXAMPLES:
            shown = re.sub(r"(?<=//)[^/]*@", "", cell.strip())[:40]  # without a password
            self._examples[why].append(f"{number} ({printable(shown)})" if shown else str(number))


def _column(rows: list[Row], column: int) -> list[str]:
    try:
        return list(map(itemgetter(column), rows))
    except IndexError:
        return [row[column] if column < len(row) else "" for row in rows]


def read_exclusions(path: str) -> tuple[str, ...]:
    """Names and networks that asked to be left alone. An entry that cannot be read is an error, never skipped."""
    table = Table(path)
    table.read_ahead()
    first = without_comment(next((line for line in table.head if has_data([line])), ""))
    separator = next((each for each in "\t;," if _is_exclusion_header(split(first, each))), None)
    header = split(first, separator) if separator else []
    notes = {place for place, name in enumerate(header) if not _EXCLUSION_HEADER(name)}  # such as a reason
    found: dict[str, None] = {}
    for number, row in islice(table.rows(separator), bool(header), None):
        cells = (cell for place, cell in enumerate(row) if place not in notes or to_exclusion(cell))
        for word in re.findall(r"[^\s,;\"']+", without_comment(" ".join(cells))):
            if not (entry := to_exclusion(word)):
                raise InputError(
                    f"{table.name}, line {number}: '{printable(word[:80])}' is not a name, an address or a network. "
                    "Put # before a remark"
                )
            found[entry] = None
        if len(found) > MAX_EXCLUSIONS:
            raise InputError(f"{table.name} has more than {MAX_EXCLUSIONS:,} entries, the limit")
    return tuple(found)


def _is_exclusion_header(row: Row) -> bool:
    return any(map(_EXCLUSION_HEADER, row)) and not any(to_exclusion(cell.strip()) for cell in row)
