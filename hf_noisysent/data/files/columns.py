"""Finds the columns that hold the text, the label and the rest. A column may be a field of a nested object."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...errors import InputError
from .cells import MAX_CELL_CHARACTERS, cell_text, texts_of
from .contents import ROWS_TO_INSPECT, Contents, main_prose
from .names import COLUMN_NAMES, has_last_word, is_meaningless, own_name
from .names import column_key as column_key

type Given = str | int | Sequence[str | int] | None  # names, or numbers from 1
MAX_DEPTH = 3


def as_names(given: Given) -> list[str]:
    return [str(name) for name in ([given] if isinstance(given, str | int) else given or ()) if name != ""]


def field_names(frame: pd.DataFrame, depth: int = MAX_DEPTH) -> list[str]:
    """The columns, then the fields of those that hold objects, as in `meta.source`."""
    names = list(frame.columns)
    for column in frame.columns[frame.dtypes == "object"] if depth else ():
        objects = [cell for cell in frame[column].head(20 * ROWS_TO_INSPECT) if isinstance(cell, dict)]
        inner = pd.DataFrame(objects, dtype=object).rename(columns=str)
        names += [f"{column}.{name}" for name in field_names(inner, depth - 1)]
    return names


def field_values(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column, or a nested field. It is missing in the rows that lack it."""
    if name in frame.columns:
        return frame[name]
    parent, dot, key = name.rpartition(".")
    if not dot:
        return pd.Series(None, frame.index, object, name)
    cells = [cell.get(key) if isinstance(cell, dict) else None for cell in field_values(frame, parent)]
    return pd.Series(cells, frame.index, object, name)


def find_column(columns: Sequence[str], role: str, given: str | int | None = None) -> str | None:
    """The column with the name or number `given`, or else the one with a usual name for `role`, if there is one."""
    if given is not None:
        if (column := named_column(columns, str(given))) is None:
            raise InputError(f"--{role}-column: there is no {given!r}. The columns are {listed(columns)}.")
        return column
    tiers = [tier.split() for tier in COLUMN_NAMES[role]]
    choices = [
        [column for column in columns if key(column) in tier] for key in (column_key, own_name) for tier in tiers
    ]
    for matches in [*choices, [column for column in columns if has_last_word(column, role)]]:
        if len(matches) > 1:
            raise InputError(f"The {role} could be in {listed(matches)}. {advice(role)}")
        if matches:
            return matches[0]
    return None


def named_column(columns: Sequence[str], given: str) -> str | None:
    if given in columns:
        return given
    for key in (column_key, own_name):
        if len(matches := [column for column in columns if key(column) == column_key(given)]) == 1:
            return matches[0]
    return columns[int(given) - 1] if given.isdecimal() and 1 <= int(given) <= len(columns) else None


def require_column(columns: Sequence[str], role: str, given: str | int | None = None) -> str:
    column = find_column(columns, role, given)
    if column is None:
        raise InputError(f"No column looks like the {role}. The columns are {listed(columns)}. {advice(role)}")
    return column


def contents(frame: pd.DataFrame, name: str) -> Contents:
    """Of rows from all over the table, which may be sorted by label."""
    cells = field_values(frame.iloc[:: len(frame) // ROWS_TO_INSPECT + 1], name)
    return Contents(cell_text(cell) for cell in cells if pd.api.types.is_scalar(cell))


def find_texts(frame: pd.DataFrame, given: Given, pattern: str | None = None) -> list[str]:
    """The named columns, else the one with a usual name, else the one that clearly holds the prose.

    `pattern` narrows the search to some of the names.
    """
    names = field_names(frame)
    if as_names(given):
        return [require_column(names, "text", name) for name in as_names(given)]
    names = [name for name in names if re.fullmatch(pattern or "(?s).*", name)] or names
    if column := names[0] if len(names) == 1 and not find_column(names, "label") else find_column(names, "text"):
        return [column]
    place = main_prose([contents(frame, name) for name in names])
    return [require_column(names, "text") if place is None else names[place]]


def find_label(frame: pd.DataFrame, texts: Sequence[str], pattern: str | None = None) -> str | None:
    """The column with a usual name. Only where the names tell nothing does the content decide."""
    names = [name for name in field_names(frame) if re.fullmatch(pattern or "(?s).*", name) and name not in texts]
    if column := names[0] if pattern and len(names) == 1 else find_column(names, "label"):
        return column
    is_foreign_pair = len(names) == 1 and not find_column(texts[:1], "text")
    if not (pattern or is_foreign_pair or all(map(is_meaningless, names))):
        return None
    classes = [name for name in names if (cells := contents(frame, name)).repeats and len(cells.counts) > 1]
    return classes[0] if len(classes) == 1 else None


def joined_texts(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's text. Several columns become its paragraphs."""
    texts, *others = (texts_of(field_values(frame, column)) for column in columns)
    for other in others:
        texts = texts.mask((texts != "") & (other != ""), texts + "\n\n") + other
    if (is_too_long := texts.str.len() > MAX_CELL_CHARACTERS).any():
        raise InputError(f"Row {is_too_long.idxmax()} is longer than the limit of {MAX_CELL_CHARACTERS:,} characters.")
    return texts


def advice(role: str) -> str:
    return f"Call it {role!r}." if role == "item" else f"Give its name, or its number from 1, with --{role}-column."


def listed(values: Sequence[Any], most: int = 20) -> str:
    shown = ", ".join(repr(str(value)[:40]) for value in list(values)[:most])
    return shown + (f" and {len(values) - most} more" if len(values) > most else "")


def first_numbers(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:5])) + (", ..." if len(numbers) > 5 else "")
