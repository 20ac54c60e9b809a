"""Turns a column of labels, as people type them, into class ids and names."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .files.cells import cell_text
from .files.columns import listed
from .files.names import is_known_name

MAX_CLASSES = 1000
NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]\d\d)?")
# Leading zeros make a code, and three digits after a comma may be thousands. Both stay as they are written.
CODE = re.compile(r"0\d+|[1-9]\d*,\d{3}|\d{16,}|.{25,}")
RATING = re.compile(r"(-?\d+(?:\.\d+)?)(?: ?(?:/|out of) ?(?:5|10))?(?: ?stars?)?", re.IGNORECASE)
STARS = re.compile(r"\d(?:\.5)?")
SHORT_SENTIMENTS = {"neg": "negative", "neu": "neutral", "pos": "positive"}
SENTIMENTS = {*SHORT_SENTIMENTS, *SHORT_SENTIMENTS.values()}


def spelling(value: object) -> str:
    """A label without stray spaces; numbers and sentiment words are written one way."""
    text = " ".join(unicodedata.normalize("NFKC", cell_text(value)).split())
    if NUMBER.fullmatch(number := text.replace("\u2212", "-")):
        return text if CODE.fullmatch(number) else cell_text(float(number.replace(",", ".")))
    word = text.lower().removesuffix(".")
    return word if word in SENTIMENTS else text


def label_key(name: str) -> str:
    """Equal for labels that mean the same."""
    key = spelling(spelling(name).removesuffix(".")).casefold()
    return SHORT_SENTIMENTS.get(key, key)


def single_label(cell: Any) -> Any:
    """The label in a list of one, or in an object that says which class applies. None where there is none."""
    if isinstance(cell, str) and cell[:1] + cell[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):  # a CSV holds them as JSON, or as Python prints them
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                cell = parse(cell)
                break
    if isinstance(cell, dict):
        return label_of_object({name: value for name, value in cell.items() if value is not None})
    if not pd.api.types.is_list_like(cell):
        return cell
    items = list(cell)
    if items and all(isinstance(item, dict) and item.keys() == {"label", "value"} for item in items):  # spaCy 2
        return label_of_object({cell_text(item["label"]): item["value"] for item in items})
    if len(items) > 1:
        raise InputError(f"there are {len(items)} labels, {listed(items, 3)}, and a text can have only one.")
    return single_label(items[0]) if items else None


def label_of_object(cell: dict[str, Any]) -> Any:
    are_scores = all(isinstance(value, Real | np.bool_) and 0 <= float(value) <= 1 for value in cell.values())
    if len(cell) == 1:
        ((name, value),) = cell.items()
        if not are_scores or is_known_name(str(name)):
            return single_label(value)
        return name if value >= 0.5 else f"not {name}"
    if not are_scores:
        raise InputError(f"the label is an object with {listed(list(cell))}. Name one field with --label-column.")
    is_distribution = abs(sum(cell.values()) - 1) < 0.02
    threshold = max(cell.values()) if is_distribution else 0.5
    return single_label([name for name, value in cell.items() if value >= threshold])


def spell_labels(column: pd.Series) -> pd.Series:
    """Each row's label in its usual spelling, and "" where there is none."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # lists and objects
        codes = pd.factorize(column.map(repr))[0]
        values = column.iloc[np.unique(codes, return_index=True)[1]]
    spellings = []
    for code, value in enumerate(values):
        try:
            spellings.append(spelling(single_label(value)))
        except InputError as error:
            raise InputError(f"Row {column.index[(codes == code).argmax()]}: {error}") from None
    counts: Counter[str] = Counter()
    for name, count in zip(spellings, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        counts[name] += count
    usual: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], not name.islower(), name)):
        usual.setdefault(label_key(name), name)
    names = pd.Series([*(usual[label_key(name)] for name in spellings), ""], dtype="str")
    return names.take(codes).set_axis(column.index).rename(column.name)


def class_names(labels: pd.Series, declared: Sequence[str] = (), fractions: bool = False) -> list[str]:
    """The classes in `labels`: in the declared order, else numbers by value, then words by alphabet."""
    firsts = labels.drop_duplicates()
    if len(firsts) > MAX_CLASSES or (len(firsts) > max(10, len(labels) / 2) and not len(declared)):
        raise InputError(
            f"The column {labels.name!r} has {len(firsts):,} different values in {len(labels):,} rows "
            f"(row {firsts.index[0]} has {firsts.iloc[0][:40]!r}), so it looks like an id or free text. "
            f"Name the labels with --label-column. At most {MAX_CLASSES:,} classes are supported."
        )
    if len(declared):
        return list(declared)
    for row, name in firsts.items():
        if NUMBER.fullmatch(name) and "." in name and not (fractions or are_half_stars(firsts)):
            raise InputError(
                f"Row {row}: the label {name} is not a whole number, so it is a score and not a class. "
                "Round it, or use --sentences to turn ratings into sentiments."
            )
    if len(firsts) < 2:
        raise InputError(
            f"Every row from row {firsts.index[0]} on has the label {firsts.iloc[0]!r}: that is a single "
            "class, and a classifier needs at least two. Is --label-column right?"
        )
    return in_class_order(firsts)


def are_half_stars(names: Iterable[str]) -> bool:
    """A single half among whole numbers may be a slip, and 0, 0.5 and 1 may be shares of a vote."""
    stars = [float(name) if STARS.fullmatch(name) else np.nan for name in names]
    return bool(4 <= np.max(stars) <= 5 and np.count_nonzero(np.mod(stars, 1)) > 1)


def is_number(name: str) -> bool:
    return bool(NUMBER.fullmatch(name))


def in_class_order(names: Iterable[str]) -> list[str]:
    return sorted(
        names, key=lambda name: (0, float(name.replace(",", "")), name) if is_number(name) else (1, 0, name.casefold())
    )


def declared_names(column: pd.Series) -> list[str]:
    """A categorical column's own classes, in its order, unless some are spellings of others."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    names = column.cat.categories.to_series().map(cell_text)
    return list(names) if spell_labels(names).nunique() == len(names) > 1 else []


def class_places(names: Sequence[str]) -> dict[str, int]:
    """Each class's place, by `label_key`. A spreadsheet turns 007 into 7, which still counts if it fits one class."""
    places = {label_key(name): place for place, name in enumerate(names)}
    bare = {key: key.lstrip("0") or "0" for key in places if key.isdecimal()}
    uses = Counter(bare.values())
    return {short: places[key] for key, short in bare.items() if uses[short] == 1} | places


def encode_labels(labels: pd.Series, names: Sequence[str]) -> np.ndarray:
    """Each label's place in `names`, matched by meaning and never by position."""
    places = class_places(names)
    codes, firsts = pd.factorize(labels)
    for code, label in enumerate(firsts):
        if label_key(label) not in places:
            row = labels.index[(codes == code).argmax()]
            raise InputError(f"Row {row}: the label {label!r} is unknown. The classes are {listed(names)}.")
    return np.array([places[label_key(label)] for label in firsts], np.int64)[codes]
