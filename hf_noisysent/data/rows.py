"""The one schema that rows have from reader to writer. Every transform keeps every column.

text         The text.
label        Its class, as a `ClassLabel`, or `UNLABELLED`. For a trusted row it is the checked class.
row          Optional: its number in the user's data.
soft_label   Optional: a probability for each class, which training uses in place of `label`.
group        Optional: rows of one group come from one source, and are never split apart.
inherited    Optional: whether the label describes the row's group, as a review's stars do its sentences.
trusted      Optional: whether a person has checked the label.
given_label  Optional: the label that a trusted row had before it was checked, or `UNLABELLED`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, DatasetInfo, Features

UNLABELLED = -1


def make_dataset(texts: Any, labels: np.ndarray, names: Sequence[str], **extra: Any) -> Dataset:
    table = pa.table({"text": pa.array(texts, pa.large_string()), "label": labels, **extra})
    features = Features.from_arrow_schema(table.schema)
    features["label"] = ClassLabel(names=list(names))
    return Dataset(table, info=DatasetInfo(features=features))


def column_values(dataset: Dataset, name: str) -> Any:
    """A column as a pandas series, without a Python loop over its rows."""
    return dataset.select_columns(name).with_format("arrow")[:][name].to_pandas()


def label_ids(dataset: Dataset) -> np.ndarray:
    return column_values(dataset, "label").to_numpy(copy=True)


def class_counts(dataset: Dataset) -> list[int]:
    labels = label_ids(dataset)
    return np.bincount(labels[labels != UNLABELLED], minlength=dataset.features["label"].num_classes).tolist()


def labelled_rows(dataset: Dataset) -> Dataset:
    return take_rows(dataset, np.flatnonzero(label_ids(dataset) != UNLABELLED))


def with_column(dataset: Dataset, name: str, values: Any, feature: Any = None) -> Dataset:
    """A copy in which the column `name` is added or replaced."""
    table = dataset.with_format("arrow")[:].replace_schema_metadata()
    column = values if isinstance(values, pa.ChunkedArray) else pa.array(values)
    if name in table.column_names:
        table = table.set_column(table.column_names.index(name), name, column)
    else:
        table = table.append_column(name, column)
    features = Features.from_arrow_schema(table.schema)
    features.update({key: value for key, value in dataset.features.items() if key != name})
    if feature is not None:
        features[name] = feature
    return Dataset(table, info=DatasetInfo(features=features))


def take_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """`select`, but copied in one go: an index mapping makes later column reads slow."""
    table = dataset.with_format("arrow")[:]
    if not np.array_equal(rows, np.arange(len(table))):
        table = table.take(pa.array(rows, pa.int64()))
    return Dataset(table, info=DatasetInfo(features=dataset.features))


def soft_labels(dataset: Dataset) -> np.ndarray:
    if "soft_label" in dataset.features:
        return np.stack(column_values(dataset, "soft_label"))
    return np.eye(dataset.features["label"].num_classes + 1, dtype=np.float32)[label_ids(dataset), :-1]


def trusted_mask(dataset: Dataset) -> np.ndarray:
    has_column = "trusted" in dataset.features
    return column_values(dataset, "trusted").to_numpy() if has_column else np.zeros(len(dataset), bool)


def given_labels(dataset: Dataset) -> np.ndarray:
    has_column = "given_label" in dataset.features
    return column_values(dataset, "given_label").to_numpy() if has_column else np.full(len(dataset), UNLABELLED)


def are_inherited(dataset: Dataset) -> bool:
    return "inherited" in dataset.features and bool(column_values(dataset, "inherited").any())
