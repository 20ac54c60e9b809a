"""Reads a file of any supported format as tables of rows, a chunk at a time."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, islice
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Features

from ...archives import UNPACKING_ERRORS
from ...errors import InputError
from .cells import restore_cells
from .formats.delimited import text_records
from .formats.documents import json_objects
from .formats.headers import MAX_TITLE_ROWS
from .formats.sheets import sheet_records
from .opening import File, files_in

CHUNK_ROWS = 20_000
MAX_ROWS = 20_000_000
SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", *JSON_SUFFIXES, *SPREADSHEETS}
OTHER_SUFFIXES = re.compile(
    r"\.(xml|html?|pdf|docx?|rtf|odt|ya?ml|arff|conllu?|pkl|pickle|db|sqlite3?|sav|dta|rds|numbers|arrow|feather"
    r"|avro|h5|np[yz]|tar|tgz|7z|rar|zst|png|jpe?g)"
)
# What a file is, by how it begins, whatever it is called.
OTHER_BEGINNINGS = {
    b"<?xml": "XML",
    b"<!doctype html": "HTML",
    b"<html": "HTML",
    b"%pdf-": "PDF",
    b"sqlite format 3": "SQLite",
    b"pk\x03\x04": "a zip archive or a workbook under another suffix",
    b"\x1f\x8b": "gzip under another suffix",
    b"version https://git-lfs": "a Git LFS pointer, not yet downloaded",
}


def read_table(path: Path, encoding: str | None = None, names: Collection[str] = ()) -> pd.DataFrame:
    """`names` are columns that the user has named. The row that holds them is the header."""
    return pd.concat(table_chunks(path, encoding, names, MAX_ROWS), ignore_index=True)


def table_chunks(
    path: Path, encoding: str | None = None, names: Collection[str] = (), max_rows: int | None = None
) -> Iterator[pd.DataFrame]:
    """The file's data rows, in order. Cells of text formats stay text: "NA" is not a null."""
    with naming_the_file(path, encoding):
        files = files_in(path, encoding)
        if len(files) > 1:
            files = [file for file in files if is_table(PurePath(file.name))] or files
        chunks = file_chunks(files[0], names) if len(files) == 1 else annotators_chunks(files, names)
        rows = 0
        for chunk in chunks:
            is_first_of_many = not rows and len(chunk) == CHUNK_ROWS
            rows += len(chunk)
            if max_rows and (rows > max_rows or (is_first_of_many and has_more_rows(files[0], max_rows))):
                raise InputError(f"there are more than {max_rows:,} rows, which is the limit.")
            yield chunk
        if rows == 0:
            raise InputError("there are no data rows.")


@contextmanager
def naming_the_file(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        problem = f"is not {encoding} text" if encoding else "is not text in one recognised encoding"
        raise InputError(f"{path} {problem}. Name its encoding, as in --encoding cp1252.") from None
    except (ValueError, RecursionError, *UNPACKING_ERRORS) as error:
        raise InputError(f"{path}: {error}") from error


def is_table(path: PurePath) -> bool:
    is_about_the_data = re.match(r"readme|licen[cs]e|dataset_infos?\.", path.name, re.IGNORECASE)
    return not is_about_the_data and any(suffix.lower() in TABLE_SUFFIXES for suffix in path.suffixes[-2:])


def file_chunks(file: File, names: Collection[str]) -> Iterator[pd.DataFrame]:
    if file.suffix == ".parquet":
        with file.open_bytes() as stream:
            for batch in pq.ParquetFile(stream).iter_batches(CHUNK_ROWS):
                yield frame_from_arrow(pa.Table.from_batches([batch]))
        return
    if file.suffix in SPREADSHEETS:
        yield from with_header(sheet_records(file, names))
        return
    refuse_other_formats(file)
    if file.suffix in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', file.beginning):
        yield from in_chunks(json_objects(file), partial(pd.DataFrame, dtype=object))
    else:
        yield from (chunk.apply(restore_cells) for chunk in with_header(text_records(file, names)))


def refuse_other_formats(file: File) -> None:
    if file.suffix == ".spacy":
        raise InputError("spaCy's binary format is not supported. Write each `Doc.to_json()` as a line of JSON.")
    with file.open_bytes() as stream:
        start = stream.read(100).lstrip(b"\xef\xbb\xbf \r\n").lower()
    kinds = [kind for beginning, kind in OTHER_BEGINNINGS.items() if start.startswith(beginning)]
    if kinds or OTHER_SUFFIXES.fullmatch(file.suffix):
        kind = kinds[0] if kinds else file.suffix[1:].upper()
        raise InputError(f"it is {kind}, which is not supported. Use CSV, TSV, JSON, Parquet or a spreadsheet.")


def annotators_chunks(files: list[File], names: Collection[str]) -> Iterator[pd.DataFrame]:
    """doccano writes a file for each annotator, and all of them list the same ids."""
    problem = InputError(f"it holds {len(files)} files. Unpack it and name one, or its folder.")
    if not files or not all(is_table(PurePath(file.name)) and file.suffix != ".txt" for file in files):
        raise problem
    tables = [pd.concat([pd.DataFrame(), *file_chunks(file, names)], ignore_index=True) for file in files]
    if not all("id" in table and "annotator" not in table for table in tables if len(table)):
        raise problem
    rows = pd.concat([table.assign(annotator=PurePath(f.name).stem) for f, table in zip(files, tables, strict=True)])
    text = [column for column in ("text", "data") if column in rows][:1]
    if not text or not rows.duplicated(["id", *text]).any():
        raise problem
    yield rows.reset_index(drop=True)


def has_more_rows(file: File, limit: int) -> bool:
    """A count that is far quicker than reading. It may fall short, but it never counts a row too many."""
    if file.suffix == ".parquet":
        with file.open_bytes() as stream:
            return pq.ParquetFile(stream).metadata.num_rows > limit
    if file.suffix in SPREADSHEETS or file.suffix == ".json":
        return False
    with file.open_bytes() as stream:
        counts = accumulate(block.count(b"\n") for block in iter(partial(stream.read, 1 << 22), b""))
        if not any(count > limit for count in counts):
            return False
    rows, is_quoted = -MAX_TITLE_ROWS, False
    with file.open_text() as text:
        while rows <= limit and (block := text.read(1 << 22) + text.readline(1 << 22)):
            if file.suffix not in JSON_SUFFIXES:  # a line end inside quotes does not end a row
                pieces = block.split('"')
                block, is_quoted = "x".join(pieces[is_quoted::2]), is_quoted ^ (len(pieces) % 2 == 0)
            rows += sum(map(bool, map(str.strip, block.split("\n")[:-1])))
    return rows > limit


def with_header(records: Iterator[list[str]]) -> Iterator[pd.DataFrame]:
    header = next(records, [])
    # Tuples, unlike lists, spare the garbage collector, which would take a third of the time.
    return in_chunks(map(tuple, records), partial(pd.DataFrame, columns=header, dtype="str"))


def in_chunks(rows: Iterator[Any], build: Callable[[list[Any]], pd.DataFrame]) -> Iterator[pd.DataFrame]:
    while chunk := list(islice(rows, CHUNK_ROWS)):
        yield build(chunk)


def frame_from_arrow(table: pa.Table) -> pd.DataFrame:
    """A frame in which each `ClassLabel` column shows its names; -1, "unlabelled", is missing."""
    frame = table.to_pandas(integer_object_nulls=True)
    for column, feature in Features.from_arrow_schema(table.schema).items():
        if isinstance(feature, ClassLabel):
            frame[column] = pd.Categorical.from_codes(frame[column].fillna(-1).astype(int), feature.names)
    return with_named_index(frame)


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows numbered from 0. An index with a name is the user's data, so it becomes a column."""
    is_data = all(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not is_data)
