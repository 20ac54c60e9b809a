"""Probes and a noise model for a set of rows, whatever their order and however often one is repeated."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..data.splits import copy_ids, inseparable_clusters
from ..errors import InputError
from ..estimation.accuracy import cross_validated_accuracy
from ..estimation.beliefs import Beliefs, Estimator, Head
from ..estimation.folds import assign_folds
from ..estimation.intervals import Share
from ..estimation.ridge import Features
from ..features.reading import FeatureReader, Texts
from ..features.words import all_word_features, word_features
from ..models.heads import is_classifier
from .labels import Labels

MAX_ROWS_TIMES_CLASSES = 100_000_000


class LabelEvidence:
    """The estimator sees each distinct row once, in an order that its content decides. Results are by the rows given.

    Args:
        labels: What is known of the rows.
        keys: Equal for rows that every model reads alike.
        read: Gives tables of features for the rows that it is asked for, in that order.
        other_scores: Held-out scores of shape (rows, classes) from other models.
    """

    # Whether a model that gave features has been trained to classify, perhaps on these very rows.
    may_know_rows = False

    def __init__(
        self,
        labels: Labels,
        keys: np.ndarray,
        read: Callable[[np.ndarray], Sequence[Features]],
        other_scores: Sequence[np.ndarray] = (),
    ) -> None:
        check_size(len(labels), labels.classes)
        ranks = np.unique(keys, return_inverse=True)[1]
        kinds = (ranks * (labels.classes + 1) + labels.noisy_ids.numpy()) * (
            labels.classes + 1
        ) + labels.answers.numpy()
        _, distinct, places, counts = np.unique(kinds, return_index=True, return_inverse=True, return_counts=True)
        texts = None if labels.texts is None else labels.texts.iloc[distinct]
        groups = None if labels.groups is None else labels.groups[distinct]
        folds = assign_folds(inseparable_clusters(texts, groups, ranks[distinct]))
        order = np.argsort(folds, kind="stable")
        rows, self.places = distinct[order], torch.from_numpy(np.argsort(order)[places])
        self.labels, self.answers = labels, labels.answers[rows]
        copies = ranks[distinct] if texts is None else copy_ids(texts)
        # Nine copies with one label outvote a tenth with another, and repeating a whole file changes nothing.
        votes = counts / pd.Series(counts).groupby(copies).transform("min").to_numpy()
        self.estimator = Estimator(
            read(rows),
            torch.from_numpy(folds[order]),
            labels.noisy_distributions(rows),
            torch.from_numpy(groups[order]) if labels.are_inherited and groups is not None else None,
            torch.from_numpy(copies[order]),
            [torch.tensor(scores[rows], dtype=torch.float32) for scores in other_scores],
            torch.from_numpy(votes[order]).float(),
            labels.ratings,
        )

    @classmethod
    def of_texts(
        cls, labels: Labels, *readings: tuple[FeatureReader | None, Texts], other_scores: Sequence[np.ndarray] = ()
    ) -> LabelEvidence:
        """From each model's features of the texts as it tokenised them, and from the first one's tokens."""
        first = readings[0][1]

        def read(rows: np.ndarray) -> list[Any]:
            tables = [table for reader, texts in readings if reader for table in reader.read(texts, rows)]
            # Inherited errors follow the topic, which is what the rarer words tell.
            all_words = [] if labels.are_inherited else all_word_features(first.tokens, rows, labels.classes)
            return [*tables, word_features(first.tokens, rows), *all_words]

        evidence = cls(labels, first.keys, read, other_scores)
        evidence.may_know_rows = any(is_classifier(reader.model.config) for reader, _ in readings if reader)
        return evidence

    @classmethod
    def of_scores(cls, labels: Labels, scores: np.ndarray) -> LabelEvidence:
        """From someone else's held-out scores, which are also all that checked rows can be compared by."""
        keys = pd.util.hash_pandas_object(labels.texts, index=False).to_numpy()
        return cls(labels, keys, lambda rows: [scores[rows]] if labels.trusted.any() else [], [scores])

    @cached_property
    def distinct_beliefs(self) -> Beliefs:
        return self.estimator.beliefs(self.answers)

    @cached_property
    def beliefs(self) -> Beliefs:
        return self.distinct_beliefs.of(self.places)

    @cached_property
    def unchecked_beliefs(self) -> Beliefs:
        """As they would be if no row had been checked."""
        return self.estimator.beliefs().of(self.places)

    @cached_property
    def suggestions(self) -> Tensor:
        return self.estimator.suggestions(self.distinct_beliefs, self.answers)[self.places]

    @property
    def logits(self) -> Tensor:
        """Each row's class by its text alone, according to the noise model."""
        return self.estimator.logits[self.places]

    @cached_property
    def head(self) -> Head:
        head = self.estimator.head(self.distinct_beliefs)
        return head._replace(held_out_logits=head.held_out_logits[self.places])

    @property
    def visible_noise_rate(self) -> float:
        """The share of wrong labels that the noise model sees. Errors that follow the text are not among them."""
        noisy = self.labels.noisy_ids
        rows = (noisy >= 0).nonzero()[:, 0]
        return float(1 - self.unchecked_beliefs.probabilities[rows, noisy[rows]].mean()) if len(rows) else 0.0

    def predictions(self, head_only: bool) -> Tensor:
        """Each row's class by its text alone, from the head or from all probes, fitted without the row."""
        return self.estimator.predictions(self.distinct_beliefs, head_only)[self.places]

    def accuracy(self, sample: np.ndarray, skipped: int, head_only: bool) -> Share:
        """How often `predictions` is right, from a random `sample` of checked rows."""
        return cross_validated_accuracy(self.estimator, self.answers, self.places, sample, skipped, head_only)


def check_size(rows: int, classes: int) -> None:
    if rows * classes > MAX_ROWS_TIMES_CLASSES:
        raise InputError(
            f"{rows:,} rows of {classes:,} classes are too many: rows times classes can be at most "
            f"{MAX_ROWS_TIMES_CLASSES:,}. Use a subset of the rows."
        )
