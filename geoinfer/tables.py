"""CSV files, as spreadsheets save and open them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from geoinfer.errors import LabelError
from geoinfer.text import decode_text

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
MAX_TABLE_BYTES = 100 * 2**20
MAX_CELLS = 20_000_000
MAX_TITLE_LINES = 50
MAX_HEADER_LENGTH = 2**16

_FORMULA = r"[=+\-@\t\r]"
_QUOTED_FORMULA = re.compile(f"'{_FORMULA}")


@dataclass(frozen=True)
class TextTable:
    """`rows` are keyed by their line in the file, and each has a cell for every column."""

    columns: list[str]
    rows: dict[int, list[str]]


def read_table(path: Path, is_header: Callable[[list[str]], bool], needs: str) -> TextTable:
    """The header is the first line that `is_header` accepts; it shows the separator too.

    `needs` says which columns that takes, for the message when there is no such line.
    """
    lines = io.StringIO(_text(path), newline=None).readlines()
    try:
        for (start, line), separator in product(enumerate(islice(lines, MAX_TITLE_LINES)), ",;\t|"):
            columns = _cells(
                next(csv.reader([line[:MAX_HEADER_LENGTH]], delimiter=separator, skipinitialspace=True), [])
            )
            if is_header(columns):
                return _body(path, lines, start + 1, separator, columns)
    except csv.Error as error:
        raise LabelError(f"Cannot read {path} as CSV: {error}. Check its quotation marks.") from error
    first = next((line.strip() for line in lines if line.strip()), "")
    raise LabelError(f"{path} needs a header line with {needs}. It begins with {first[:100]!r}.")


def as_text_cell(text: str) -> str:
    """A cell that no spreadsheet takes for a formula. `read_table` undoes this."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise LabelError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB. Keep only the rows that you need.")
        return decode_text(path.read_bytes())
    except OSError as error:
        raise LabelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _cells(row: list[str]) -> list[str]:
    return [cell[1:] if _QUOTED_FORMULA.match(cell) else cell for cell in map(str.strip, row)]


def _body(path: Path, lines: list[str], start: int, separator: str, columns: list[str]) -> TextTable:
    named = {index: name for index, name in enumerate(columns) if name}
    [(commonest, count)] = Counter(named.values()).most_common(1)
    if count > 1:
        raise LabelError(f"{path} has more than one column {commonest}. Rename or remove one.")
    if len(named) * (len(lines) - start) > MAX_CELLS:
        raise LabelError(
            f"{path} has over {MAX_CELLS:,} cells. Keep only the rows and columns that you need."
        )
    reader, rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True), {}
    for cells in map(_cells, reader):
        line = start + reader.line_num
        if any(cells[len(columns) :]):
            raise LabelError(
                f"{path}, line {line}, has more cells than the header. Put quotes round a cell that holds "
                f"{separator!r}."
            )
        if any(cells) and cells != columns:
            rows[line] = [cells[index] if index < len(cells) else "" for index in named]
    return TextTable(list(named.values()), rows)
