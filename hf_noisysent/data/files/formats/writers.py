"""Writes a table, given in chunks, in each of the output formats."""

import csv
import json
import pickle
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ....errors import InputError
from ..cells import cell_text, protect_cell

BYTES_IN_MEMORY = 64 << 20
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
EXCEL_EXACT_BELOW = 10**15  # longer ids would lose digits as numbers


class DoesNotFit(InputError):
    """The format cannot hold the table."""


class Spool:
    """Chunks set aside in a nameless file. They come back, as often as needed, each with the columns of all."""

    def __init__(self, chunks: Iterable[pd.DataFrame], folder: Path | None = None) -> None:
        self.file = SpooledTemporaryFile(BYTES_IN_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.columns: dict[str, None] = {}
        self.rows, self.starts = 0, []
        for chunk in chunks:
            self.columns |= dict.fromkeys(chunk.columns)
            self.rows += len(chunk)
            self.starts.append(self.file.tell())
            pickle.dump(chunk, self.file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for start in self.starts:
            self.file.seek(start)
            chunk = pickle.load(self.file)
            yield chunk.assign(**{name: None for name in self.columns if name not in chunk})[list(self.columns)]

    @property
    def is_ascii(self) -> bool:
        cells = (column.tolist() for chunk in self for _, column in chunk.select_dtypes(exclude="number").items())
        return str(list(self.columns)).isascii() and all("".join(map(str, column)).isascii() for column in cells)


def grid(chunks: Iterable[pd.DataFrame]) -> Iterator[list[Any]]:
    """The header, then each row. Lists and objects become JSON."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            yield list(chunk.columns)
        cells = chunk.astype(object).where(chunk.notna(), "")
        for name in chunk.columns[chunk.dtypes == "object"]:
            cells[name] = pd.Series(map(flat_cell, cells[name]), cells.index, object)
        yield from cells.to_numpy().tolist()


def flat_cell(cell: Any) -> Any:
    return as_json(cell) if isinstance(cell, list | dict | np.ndarray) else cell


def as_json(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def write_delimited(chunks: Iterable[pd.DataFrame], file: IO[str], separator: str, exact_text: bool) -> None:
    rows = grid(chunks) if exact_text else (list(map(protect_cell, row)) for row in grid(chunks))
    plain, quoted = (csv.writer(file, delimiter=separator, quoting=way) for way in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for row in rows:
        # With only its own quotes, a text with tabs and line breaks would look like rows with stray quotes.
        has_tab = separator == "\t" and any("\t" in cell for cell in row if isinstance(cell, str))
        (quoted if has_tab else plain).writerow(row)


def write_json(chunks: Iterable[pd.DataFrame], path: Path, by_line: bool) -> None:
    with path.open("w", encoding="utf-8") as file:
        opening = "["
        for chunk in filter(len, chunks):
            options = {"orient": "records", "lines": by_line, "date_format": "iso", "double_precision": 15}
            try:
                text = chunk.to_json(force_ascii=False, **options)
            except UnicodeError, OverflowError:  # half of an emoji, or an id beyond 64 bits
                records = [
                    json.dumps(row, default=cell_text)
                    for row in chunk.astype(object).where(chunk.notna(), None).to_dict("records")
                ]
                text = "".join(f"{record}\n" for record in records) if by_line else f"[{','.join(records)}]"
            file.write(text if by_line else opening + text[1:-1])
            opening = ","
        file.write("" if by_line else "[]\n" if opening == "[" else "]\n")


def write_parquet(table: Spool, path: Path) -> None:
    def parts() -> Iterator[pa.Table]:
        return (pa.Table.from_pandas(chunk, preserve_index=False).replace_schema_metadata() for chunk in table)

    try:
        schema = pa.unify_schemas([part.schema for part in parts()], promote_options="permissive")
        with pq.ParquetWriter(path, schema) as writer:
            for part in parts():
                writer.write_table(part.cast(schema))
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise DoesNotFit(f"Parquet needs one plain type in each column ({error}).") from None


def check_fits_excel(table: Spool) -> None:
    if table.rows >= EXCEL_ROWS or len(table.columns) > EXCEL_COLUMNS:
        raise DoesNotFit(f"An .xlsx file holds at most {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns.")
    for number, row in enumerate(grid(table), -1):
        if any(isinstance(cell, str) and len(cell) > EXCEL_CELL_CHARACTERS for cell in row):
            raise DoesNotFit(
                f"Row {number} has a cell of more than {EXCEL_CELL_CHARACTERS:,} characters, which an .xlsx file "
                "cannot hold and a .csv file can."
            )


def write_excel(table: Spool, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    check_fits_excel(table)
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    try:
        with TemporaryDirectory() as folder, Workbook(str(path), options | {"tmpdir": folder}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(grid(table)):
                for column, cell in enumerate(row):
                    if isinstance(cell, int | float) and abs(cell) < EXCEL_EXACT_BELOW:
                        sheet.write(number, column, cell)
                    else:
                        sheet.write_string(number, column, cell_text(cell))
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError itself, so that a full disk is named
