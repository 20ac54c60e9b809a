"""Text files: tables with a separator, fastText lines, and lists of texts."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from ....errors import InputError
from ..cells import MAX_CELL_CHARACTERS
from ..contents import contents_of
from ..opening import File
from .grids import MAX_COLUMNS, Line, Notes, grid_records
from .headers import Row, filled_cells, find_header, given_names, known_names, usual_width

SEPARATORS = "\t,;|"
NO_SEPARATOR = "\uffff"  # not a character, so no text holds it
LINES_TO_INSPECT = 200
FASTTEXT_LABEL = re.compile(r"(?:^|\s)__label__([^\s,]+)(?:\s*,)?")
WRAPPED = re.compile(r'^"([^"]*)"$')


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_spaced: bool = False  # as in `text, label`
    cells_a_line: int | None = None  # where each of the first lines is a whole row


def text_records(file: File, names: Collection[str]) -> Iterator[Row]:
    """The header, then each data row."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    newline = "\n" if "\n" in file.beginning else ""
    top = io.StringIO(file.beginning, newline=newline).readlines()[:LINES_TO_INSPECT]
    filled = [line for line in top if line.strip()]
    if sum(bool(FASTTEXT_LABEL.search(line)) for line in filled) > len(filled) / 2:
        return fasttext_records(file.lines())
    notes = Notes(file.name)
    if dialect := choose_dialect(top, names):
        return grid_records(split_lines(file.lines(), dialect, notes), names, notes, dialect.separator)
    # One text a line. Only a file that is named as a table has CSV's quotes.
    if file.suffix in (".csv", ".tsv"):
        cells = split_lines(file.lines(), Dialect(NO_SEPARATOR), notes)
    else:
        cells = ((number, [line.rstrip("\r\n")] * bool(line.strip())) for number, line in enumerate(file.lines(), 1))
    records = grid_records(cells, names, notes)
    header = next(records, None)
    return chain([["text"] if header == ["column_1"] else header] if header else [], records)


def choose_dialect(lines: list[str], names: Collection[str]) -> Dialect | None:
    """The separator that gives the best header, or else the most regular rows. A list of texts has none."""
    merits = {}
    for separator in SEPARATORS:
        rows = sample_rows(lines, Dialect(separator))
        place = find_header(rows, names)
        header = [] if place is None else rows[place]
        if not is_table(rows, place, names, separator):
            continue
        is_spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
        widths = {line.count(separator) + 1 for line in lines if line.strip()}
        regular_rows = list(map(len, rows)).count(len(header) or usual_width(rows))
        dialect = Dialect(separator, is_spaced, min(widths) if len(widths) == 1 and separator in "\t|" else None)
        merits[dialect] = (given_names(header, names), known_names(header), regular_rows)
    return max(merits, key=merits.__getitem__, default=None)


def is_table(rows: list[Row], place: int | None, names: Collection[str], separator: str) -> bool:
    """Whether rows split at this separator are a table, given the place of their header."""
    filled = list(filter(filled_cells, rows))
    if filled and len(filled[0]) == 1 and given_names(filled[0], [*names, "text"]):
        return False  # one column, whose texts may hold anything
    if place is None or len(header := rows[place]) == 1:
        return are_cells(filled, separator)
    is_sure = given_names(header, names) or known_names(header) >= 2
    if header is filled[0]:
        return bool(is_sure or (known_names(header) and header[1][:1] != " ")) or are_cells(filled, separator)
    body = list(filter(filled_cells, rows[place + 1 :]))
    return 2 * sum(len(row) > 1 for row in body) > len(body) if is_sure else are_cells(filled, separator)


def sample_rows(lines: list[str], dialect: Dialect) -> list[Row]:
    rows = []
    with suppress(InputError):  # the sample may end inside a quoted text
        for _, row in split_lines(lines, dialect, Notes("")):
            rows.append(row[:MAX_COLUMNS])
    return rows


def are_cells(rows: list[Row], separator: str) -> bool:
    """Whether the separator parts columns, and is not the punctuation of prose."""
    split = [row for row in rows if len(row) > 1]
    if not split or len(split) < 0.8 * len(rows):
        return False
    is_tight = sum(not row[1].startswith(" ") for row in split) >= 0.8 * len(split)
    columns = contents_of(split, usual_width(split))
    has_labels = any(column.is_numeric or (column.repeats and len(split) > 5) for column in columns)
    return separator == "\t" or has_labels or (is_tight and len({len(row) for row in split}) == 1)


def split_lines(lines: Iterable[str], dialect: Dialect, notes: Notes) -> Iterator[Line]:
    """Rows by CSV's rules. In a line that breaks them, a quote is just a character."""
    source = Rereadable(lines)
    reader = csv.reader(source, delimiter=dialect.separator, strict=True, skipinitialspace=dialect.is_spaced)
    while True:
        number = source.start_row()
        try:
            row = next(reader)
            if not (dialect.cells_a_line and len(source.taken) > 1 and are_whole_rows(source.taken, dialect)):
                yield number, row
                continue
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"the text that starts on line {number:,} is longer than the limit of {MAX_CELL_CHARACTERS:,} "
                    "characters. Is a quote left open?"
                ) from None
            # Commas are too common in texts to tell a stray quote from a text that was cut off.
            if dialect.separator in ",;" and (len(source.taken) > 1 or "end of data" in str(error)):
                raise InputError(
                    f'a quote on line {number:,} is left open. Write a quote inside a quoted text as "".'
                ) from None
        line = source.keep_first_line()
        if '"' in line:
            notes.add("took the quotes of {} as text", number)
        cells = line.rstrip("\r\n").split(dialect.separator)
        yield number, [WRAPPED.sub(r"\1", cell.lstrip(" ") if dialect.is_spaced else cell) for cell in cells]


def are_whole_rows(lines: list[str], dialect: Dialect) -> bool:
    """Quotes that join such lines were never meant as quoting, unless the cell beside them is quoted too."""
    if f'"{dialect.separator}"' in "".join(lines):
        return False
    rows = [line.split(dialect.separator) for line in lines if line.strip()]
    return all(len(row) == dialect.cells_a_line and filled_cells([cell.strip('"') for cell in row]) > 1 for row in rows)


class Rereadable:
    """Lines for `csv.reader`, of which those that it took for one row can be given back."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines, self.number = iter(lines), 1
        self.taken: list[str] = []
        self.returned: list[str] = []

    def __iter__(self) -> Rereadable:
        return self

    def __next__(self) -> str:
        line = self.returned.pop() if self.returned else next(self.lines)
        self.taken.append(line)
        return line

    def start_row(self) -> int:
        self.number += len(self.taken)
        self.taken.clear()
        return self.number

    def keep_first_line(self) -> str:
        self.returned += self.taken[:0:-1]
        del self.taken[1:]
        return self.taken[0]


def fasttext_records(lines: Iterable[str]) -> Iterator[Row]:
    yield ["text", "label"]
    for number, line in enumerate(lines, 1):
        labels = set(FASTTEXT_LABEL.findall(line.replace(",__label__", " __label__")))
        if len(labels) > 1:
            raise InputError(f"line {number:,} has {len(labels)} labels, and a text can have only one.")
        if line.strip():
            yield [FASTTEXT_LABEL.sub("", line).strip(), "".join(labels)]
