"""Decides how many of the rows an encoder learns from. The rule counts tokens, and never looks at a clock."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Dataset

from ..data.rows import UNLABELLED, are_inherited, column_values, label_ids, take_rows, trusted_mask
from ..estimation.beliefs import INHERITED_PENALTY
from ..estimation.folds import assign_folds
from ..estimation.learning_curve import doubling_gain, entry_sizes
from ..estimation.ridge import Probe, contrasts
from ..features.reading import FeatureReader, Texts
from ..models.coverage import sample_step
from ..models.encoder.cost import expected_minutes, relative_size
from ..models.hardware import default_device
from ..models.tokens import TokenTable

logger = logging.getLogger(__name__)

# The most tokens that a base-sized encoder is given on a processor.
READING_TOKENS, TUNING_TOKENS, GPU_FACTOR = 1_200_000, 400_000, 20
# The rows to start from. Fine-tuning has use for more than a probe has.
PROBE_ROWS, TUNING_ROWS = 2000, 8000
# A gain from doubling the rows of this size comes to less than a point of accuracy.
LEAST_GAIN = 0.02
CURVE_PENALTIES = (3.0, 0.3, 0.03)
# More of one review's sentences add little, and with fewer the probe's confidence cannot be calibrated.
ROWS_A_GROUP = 6
# Leaving out fewer rows than this would save too little.
WORTH_LEAVING_OUT = 0.2


def device_factor() -> int:
    return 1 if default_device().type == "cpu" else GPU_FACTOR


@dataclass
class RowBudget:
    """Growing samples of `rows`, for one encoder. `effort` multiplies the limits on tokens."""

    rows: Dataset
    model: Any
    tokenizer: Any
    effort: float = 1.0
    read_rows: int = 0

    @cached_property
    def typical_tokens(self) -> TokenTable:
        return Texts.of(column_values(self.rows, "text")[:: sample_step(len(self.rows))], self.tokenizer).tokens

    @property
    def factor(self) -> float:
        return self.effort * device_factor()

    def affordable_rows(self, tokens: int) -> int:
        return int(tokens * self.factor / relative_size(self.model.config) / self.typical_tokens.lengths.mean())

    def row_limit(self, tokens: int) -> int:
        return max(self.affordable_rows(tokens), PROBE_ROWS)

    @cached_property
    def entries(self) -> np.ndarray:
        """For each row, the size from which a sample includes it. Checked rows are in every sample."""
        random = np.random.default_rng(0)
        order = random.permutation(len(self.rows))
        if are_inherited(self.rows):
            groups = pd.factorize(column_values(self.rows, "group"))[0][order]
            turns = pd.Series(groups).groupby(groups).cumcount().to_numpy() // ROWS_A_GROUP
            order = order[np.lexsort([random.permutation(groups.max() + 1)[groups], turns])]
        return np.where(trusted_mask(self.rows), 0, entry_sizes(label_ids(self.rows), order))

    def sample(self, size: int) -> np.ndarray:
        rows = np.flatnonzero(self.entries < size)
        return rows if len(rows) < (1 - WORTH_LEAVING_OUT) * len(self.rows) else np.arange(len(self.rows))

    def useful_rows(self, fine_tunes: bool) -> tuple[np.ndarray, str]:
        """Doubles the sample until held-out rows gain little from that, or the limit is reached. Also says which."""
        size, tokens = (int(TUNING_ROWS * self.factor), TUNING_TOKENS) if fine_tunes else (PROBE_ROWS, READING_TOKENS)
        limit, reader = self.row_limit(tokens), FeatureReader.on_best_device(self.model)
        if fine_tunes and len(self.rows) <= limit:  # fine-tuning can gain from rows that a probe cannot
            size = limit
        while size < limit and len(rows := self.sample(size)) < len(self.rows):
            minutes = expected_minutes(self.model, self.typical_tokens, reader.precision, len(rows) - self.read_rows)
            logger.info(
                f"Reading {len(rows):,} of the rows, to see whether more would help. Expect about {minutes} min."
            )
            self.read_rows = len(rows)
            if self.gain(reader, take_rows(self.rows, rows)) < LEAST_GAIN:
                return rows, "held-out rows show that more would add little"
            size *= 2
        return self.sample(min(size, limit)), "more would take too long"

    def gain(self, reader: FeatureReader, rows: Dataset) -> float:
        labels = label_ids(rows)
        order = np.random.default_rng(0).permutation(np.flatnonzero(labels != UNLABELLED))
        folds = assign_folds(column_values(rows, "group").to_numpy()[order] if "group" in rows.features else order)
        order, folds = order[np.argsort(folds, kind="stable")], np.sort(folds)
        features = reader.read(Texts.of(column_values(rows, "text"), self.tokenizer), order)[0]
        targets = contrasts(torch.eye(rows.features["label"].num_classes)[labels[order]])
        penalties = [INHERITED_PENALTY] if are_inherited(rows) else CURVE_PENALTIES
        return doubling_gain(Probe(features, torch.from_numpy(folds)), targets, penalties)
