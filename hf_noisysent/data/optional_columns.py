"""Reads the optional columns of the row schema from a table that has them, in any format."""

import json
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from .files.cells import cell_text
from .files.columns import listed
from .labels import encode_labels, in_class_order, is_number, label_key, spell_labels
from .rows import UNLABELLED

logger = logging.getLogger(__name__)

TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def optional_columns(
    frame: pd.DataFrame, labels: np.ndarray, names: Sequence[str], declared: Sequence[str], skip: Sequence[str]
) -> dict[str, Any]:
    """`soft_label`, `trusted`, `given_label` and `inherited`. One that holds something else stays the user's own.

    `names` are the classes of the result, and `declared` those of the table, if it gives their order.
    """
    readers: dict[str, Callable[[pd.Series], Any]] = {
        "soft_label": partial(read_soft_labels, labels=labels, names=names, declared=declared),
        "trusted": read_truths,
        "given_label": partial(read_given_labels, names=names, declared=declared),
        "inherited": read_truths,
    }
    found: dict[str, Any] = {}
    for name, read in readers.items():
        if name in frame and name not in skip and (name != "given_label" or "trusted" in found):
            try:
                found[name] = read(frame[name])
            except InputError as error:
                logger.warning(f"The column {name!r} is not used for training. {error}")
    if "trusted" in found:
        found["trusted"] &= labels != UNLABELLED
    return found


def read_truths(column: pd.Series) -> np.ndarray:
    truths = spell_labels(column).str.lower().map(TRUTHS)
    if truths.isna().any():
        raise InputError(f"Row {truths.isna().idxmax()} is neither true nor false.")
    return truths.to_numpy(bool, copy=True)


def read_given_labels(column: pd.Series, names: Sequence[str], declared: Sequence[str]) -> np.ndarray:
    if pd.api.types.is_integer_dtype(column) and declared:
        column = column.map(dict(enumerate(declared)))
    given = spell_labels(column)
    is_known = ~given.isin([""] if "-1" in names else ["", "-1"]).to_numpy()
    ids = np.full(len(given), UNLABELLED)
    ids[is_known] = encode_labels(given[is_known], names)
    return ids


def read_soft_labels(column: pd.Series, labels: np.ndarray, names: Sequence[str], declared: Sequence[str]) -> pa.Array:
    """Each row's probabilities in the order of `names`. A row without any is sure of its label."""
    order = declared or in_class_order(names)
    places = {label_key(name): place for place, name in enumerate(names)}
    listed_places = [places.get(label_key(name), UNLABELLED) for name in order]
    result = np.zeros((len(column), len(names) + 1), np.float32)  # the last column gathers unknown classes
    is_listed = np.zeros(len(column), bool)
    for place, (row, cell) in enumerate(column.items()):
        try:
            shares = parse_shares(cell)
            if isinstance(shares, dict):
                result[place, [places.get(label_key(name), UNLABELLED) for name in shares]] = list(shares.values())
            elif len(shares) == len(order):
                result[place, listed_places], is_listed[place] = shares, True
            elif len(shares):
                raise ValueError
            else:
                result[place, labels[place]] = 1
        except ValueError, TypeError:
            raise InputError(f"Row {row} does not give a probability for each of {listed(order)}.") from None
    result = result[:, :-1]
    result[labels == UNLABELLED] = 1 / len(names)
    is_valid = (result >= 0).all(1) & (abs(result.sum(1) - 1) <= 0.02)
    if not is_valid.all():
        raise InputError(f"Row {column.index[is_valid.argmin()]}: the probabilities of the classes do not sum to 1.")
    favours_label = result[np.arange(len(labels)), labels] == result.max(1)
    if not (declared or all(map(is_number, order))) and favours_label[is_listed].sum() < 0.9 * is_listed.sum():
        raise InputError(f'Its lists do not seem to be in the order {listed(order)}. Write {{"class": probability}}.')
    return as_lists(result)


def parse_shares(cell: Any) -> Any:
    """A list, or an object keyed by class. A CSV holds them as JSON, or as numpy prints a list."""
    if isinstance(cell, dict):
        return {name: share for name, share in cell.items() if share is not None}
    if pd.api.types.is_list_like(cell):
        return cell
    text = cell_text(cell).strip()
    if text.startswith("{"):
        return json.loads(text.replace("'", '"') if text.startswith("{'") else text)
    return [float(share) for share in text.strip("[]").replace(",", " ").split()]


def as_lists(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1]).cast(
        pa.list_(pa.float32())
    )
