"""What a data set says of its rows' classes, read once from the columns of the row schema."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Dataset
from torch import Tensor

from ..data.ratings import rating_scale_of
from ..data.rows import UNLABELLED
from ..errors import InputError
from ..estimation.beliefs import UNCHECKED

LABEL_COLUMNS = ("soft_label", "labels", "label", "label_ids")
OTHER_COLUMNS = ("group", "inherited", "trusted", "given_label", "text")


@dataclass
class Labels:
    """One entry for each row.

    Attributes:
        values: The best label known, as a class id or a distribution. An unlabelled row has `UNLABELLED`.
        trusted: Whether a person has checked it.
        given: For a trusted row, the label that it had before, if that is known.
        groups: Rows of one group are never scored by each other.
        are_inherited: Whether the labels describe the groups, and not their rows.
        texts: The texts, if the data set has them.
        checks_teach: If not, the estimates treat a trusted label like any other.
        ratings: Each class as a number, where the classes may be a scale of ratings.
    """

    classes: int
    values: Tensor
    trusted: Tensor
    given: Tensor
    groups: np.ndarray | None
    are_inherited: bool
    texts: pd.Series | None
    checks_teach: bool = True
    ratings: Tensor | None = None

    @classmethod
    def of_dataset(cls, dataset: Dataset, classes: int, allow_unlabelled: bool = False) -> Labels:
        table = dataset.with_format("arrow")[:]
        names = [name for name in (*LABEL_COLUMNS, *OTHER_COLUMNS) if name in table.column_names]
        labels = cls.of_columns({name: table[name].to_pandas() for name in names}, classes, allow_unlabelled)
        ratings = rating_scale_of(getattr(dataset.features.get("label"), "names", ()))
        return (
            labels
            if ratings is None or len(ratings) != classes
            else replace(labels, ratings=torch.tensor(ratings).float())
        )

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any], classes: int, allow_unlabelled: bool = False) -> Labels:
        name = next((name for name in LABEL_COLUMNS if name in columns), None)
        if name is None:
            raise InputError("The training set has no 'label' column.")
        rows = len(columns[name])
        trusted, inherited = (flags(columns, flag, rows) for flag in ("trusted", "inherited"))
        values = read_labels(columns, name)
        if name == "soft_label" and values.ndim == 2 and "label" in columns:
            values[torch.from_numpy(np.asarray(columns["label"]) == UNLABELLED)] = 0
        # Only checked rows can tell what an unlabelled row is.
        may_lack = ~trusted & (allow_unlabelled or trusted.any())
        is_blank = (values == 0).all(1) if values.ndim == 2 else values == UNLABELLED
        check_labels(values, classes, may_lack & is_blank)
        given = read_labels(columns, "given_label") if "given_label" in columns else torch.full((rows,), UNLABELLED)
        check_labels(given, classes, ~trusted | (given == UNLABELLED))
        groups = None
        if "group" in columns:
            groups = pd.factorize(np.asarray(columns["group"]), use_na_sentinel=False)[0]
        texts = pd.Series(columns.get("text"))
        return cls(
            classes,
            values.float() if values.ndim == 2 else values.long(),
            trusted,
            torch.where(trusted, given, UNLABELLED).long(),
            groups,
            groups is not None and bool(inherited.any()),
            texts.fillna("") if pd.api.types.infer_dtype(texts) == "string" else None,
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def ids(self) -> Tensor:
        if self.values.ndim == 1:
            return self.values
        return torch.where(self.values.any(1), self.values.argmax(1), UNLABELLED)

    @property
    def answers(self) -> Tensor:
        return torch.where(self.trusted & self.checks_teach, self.ids, UNCHECKED)

    @property
    def noisy_ids(self) -> Tensor:
        """The labels as they were before any check."""
        return torch.where(self.trusted & self.checks_teach, self.given, self.ids)

    def noisy_distributions(self, rows: np.ndarray) -> Tensor:
        """Zeros where there was no label."""
        hard = torch.eye(self.classes + 1)[self.noisy_ids[rows], :-1]
        return torch.where(self.trusted[rows, None], hard, self.values[rows]) if self.values.ndim == 2 else hard


def flags(columns: Mapping[str, Any], name: str, rows: int) -> Tensor:
    values = pd.Series(columns.get(name, np.zeros(rows, bool))).fillna(False)
    if not values.isin([0, 1]).all():
        raise InputError(f"The column {name!r} must be true or false, not {values[~values.isin([0, 1])].iloc[0]!r}.")
    return torch.tensor(values.to_numpy(bool))


def read_labels(columns: Mapping[str, Any], name: str) -> Tensor:
    values = np.asarray(columns[name])
    try:
        labels = torch.tensor(np.stack(list(values)) if values.dtype == object else values)
    except TypeError, ValueError:
        raise InputError(f"The column {name!r} must hold class ids, not {values[0]!r}.") from None
    labels = labels.squeeze(1) if labels.ndim == 2 else labels
    return labels.nan_to_num(UNLABELLED) if labels.ndim == 1 else labels


def check_labels(labels: Tensor, classes: int, excused: Tensor | bool = False) -> None:
    """Refuse class ids out of range, and soft labels that are not distributions."""
    if labels.ndim == 2:
        if labels.shape[1] != classes:
            raise InputError(f"Soft labels need one value for each of the {classes} classes.")
        wrong = (labels < 0).any(1) | ~((labels.sum(1) - 1).abs() < 0.01)
    else:
        wrong = (labels < 0) | (labels >= classes) | (labels != labels.long())
    if (wrong := wrong > excused).any():
        row = int(wrong.nonzero()[0])
        raise InputError(
            f"Row {row} has the label {labels[row].tolist()}. Labels must be class ids from 0 to "
            f"{classes - 1}, or probabilities that sum to 1."
        )
