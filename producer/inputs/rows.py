"""Splits lines into cells. A stray quote spoils one row, never the rest of the file."""

import csv
from collections.abc import Iterable, Iterator, Sequence

SPACES = " "  # as a separator: any run of white space
MAX_LINES_A_ROW = 50
Row = list[str]


def split(line: str, separator: str | None) -> Row:
    """One line, as well as it can be read."""
    if separator is None:
        return [line]
    if separator == SPACES:
        return line.split()
    rows = _strictly([line], separator)
    return rows[0] if rows else line.split(separator)


def row_blocks(blocks: Iterable[list[str]], separator: str | None) -> Iterator[tuple[Sequence[int], list[Row]]]:
    """Each block's rows, with the number of the line on which each begins."""
    number = 1
    held: list[str] = []  # lines that may belong to a quoted cell that has not ended yet
    for block in blocks:
        lines = held + block
        if separator is None or separator == SPACES:
            rows = [split(line, separator) for line in lines]
        else:
            rows = _strictly(lines, separator)
        if len(rows) == len(lines):
            held = []
            yield range(number, number + len(lines)), rows
        else:
            assert separator
            numbers, rows, held = _carefully(lines, separator, number, more=True)
            yield numbers, rows
        number += len(lines) - len(held)
    if held and separator:
        yield _carefully(held, separator, number, more=False)[:2]


def _strictly(lines: list[str], separator: str) -> list[Row]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _carefully(lines: list[str], separator: str, first: int, *, more: bool) -> tuple[list[int], list[Row], list[str]]:
    numbers: list[int] = []
    rows: list[Row] = []
    at = 0
    while at < len(lines):
        row, length = split(lines[at], separator), 1
        if lines[at].count('"') % 2 and not _strictly([lines[at]], separator):
            window = lines[at : at + MAX_LINES_A_ROW]
            if more and len(window) < MAX_LINES_A_ROW:
                break
            reader = csv.reader((f"{line}\n" for line in window), delimiter=separator, strict=True)
            try:
                joined = next(reader)
            except csv.Error:
                joined = []
            # Two stray quotes would otherwise swallow the whole rows between them.
            inner = window[1 : reader.line_num - 1]
            if joined and not (inner and all(line.count(separator) == len(row) - 1 > 0 for line in inner)):
                row, length = joined, reader.line_num
        numbers.append(first + at)
        rows.append(row)
        at += length
    return numbers, rows, lines[at:]
