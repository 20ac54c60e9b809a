"""Reads a DATA argument as rows to train on, to audit or to score."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import ClassLabel, Dataset

from ..data.answers.exports import find_export
from ..data.corpora.loading import find_corpus, load_corpus
from ..data.crowd import answered_rows
from ..data.files.columns import as_names, contents, field_names, named_column
from ..data.files.locating import Data, pick_split, read_splits
from ..data.files.names import column_key, is_meaningless
from ..data.files.writing import beside_user_columns
from ..data.groups import with_inheritance
from ..data.labelled import ReadingOptions, label_rows, ratings_in
from ..data.labels import encode_labels
from ..data.rows import column_values, label_ids, with_column
from ..data.sentences import Scale, infer_scale, rated_sentences
from ..errors import InputError
from .options import DataOptions, SentenceOptions, SourceOptions

logger = logging.getLogger(__name__)

SENTENCE_SETTINGS = ("rating_scale", "neutral", "language")


def is_corpus(data: Data) -> bool:
    if find_corpus(data) is None:
        return False
    path = Path(str(data))
    if path.is_dir():
        logger.warning(f"{data} is taken as the corpus of that name. For the folder, write ./{data}")
    return not path.is_file()


@dataclass
class TrainingSource:
    """The training rows as an audit numbers them: `dataset` has their numbers in `row`.

    `columns` names the columns that were read, as in `{"text": ["title", "body"], "label": "stars"}`.
    """

    dataset: Dataset
    other_columns: pd.DataFrame
    workers: pd.DataFrame | None = None
    rating_scale: Scale | None = None
    columns: dict[str, Any] = field(default_factory=dict)


def read_training_rows(frame: pd.DataFrame, options: SourceOptions, keep_unlabelled: bool = False) -> TrainingSource:
    """Rows keep their place in the file, and a crowd item that of its first row. Sentences are counted anew.

    With `keep_unlabelled`, a text without a label stays as `UNLABELLED`, except among sentences and crowd answers.
    """
    if options.answers is None:
        keep_unlabelled &= not options.sentences
        rows = label_rows(frame, options, None, options.sentences, keep_unlabelled, options.vote)
    else:
        answers = raw_split(options.answers, "train", options.encoding, options.named_columns)
        rows = answered_rows(frame, answers, options, options.vote, options.sentences)
    # Columns that were joined, combined or unpacked hold more than `text` and `label` do, so they stay.
    replaced = [rows.text_column] * (len(rows.text_columns) == 1) + [rows.label_column] * rows.is_plain
    dataset, others, scale = rows.dataset, rows.source.drop(columns=replaced, errors="ignore"), None
    if options.sentences:
        scale = options.rating_scale or infer_scale(dataset.features["label"].names)
        dataset = with_column(dataset, "row", others.index.to_numpy())
        dataset = rated_sentences(dataset, scale, options.neutral, options.language)
        others = beside_user_columns(others, ["source_row"]).loc[column_values(dataset, "row")]
        others = others.rename_axis("source_row").reset_index()
    elif unused := [name for name in SENTENCE_SETTINGS if getattr(options, name) != getattr(SentenceOptions, name)]:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in unused)
        logger.warning(f"Not used without --sentences: {flags}.", extra={"topic": "sentence settings"})
    dataset = with_column(with_inheritance(dataset), "row", others.index.to_numpy())
    label = rows.label_column if len(rows.label_columns) == 1 else rows.label_columns
    return TrainingSource(dataset, others, rows.workers, scale, {"text": rows.text_columns, "label": label})


def raw_split(data: Data, split: str, encoding: str | None, names: Collection[str] = ()) -> pd.DataFrame:
    """`names` are the columns that the user named, which settle which row is the header."""
    return pick_split(read_splits(load_corpus(str(data)) if is_corpus(data) else data, encoding, names), split)


def load_for_scoring(data: Data, split: str, names: Sequence[str], options: SentenceOptions) -> Dataset:
    """Rows labelled with the classes `names`. With `sentences`, rated reviews are split too."""
    try:
        frame = raw_split(data, split, options.encoding, options.named_columns)
        reading = reading_for(frame, options)
        ratings = ratings_in(frame, reading) if options.sentences else []
        if set(ratings) <= set(names):
            return label_rows(frame, reading, names).dataset
        reviews = label_rows(frame, reading, ratings, fractions=True).dataset
        sentences = rated_sentences(reviews, options.rating_scale, options.neutral, options.language)
        sentiments = pd.Series(np.array(sentences.features["label"].names)[label_ids(sentences)])
        sentences = sentences.select_columns(["text", "group", "inherited"])
        return with_column(sentences, "label", encode_labels(sentiments, names), ClassLabel(names=list(names)))
    except InputError as error:
        raise InputError(f"In the {split} data: {error}") from error


def reading_for(frame: pd.DataFrame, options: SentenceOptions) -> ReadingOptions:
    """A training run's column flags are about its training data, and other files may lack those columns."""
    if not isinstance(options, DataOptions):
        return options
    roles = ("text", "label", "group", "worker")
    return with_columns(ReadingOptions(), frame, {role: getattr(options, f"{role}_column") for role in roles})


def with_columns[Reading: ReadingOptions](options: Reading, frame: pd.DataFrame, columns: Mapping[str, Any]) -> Reading:
    """The options, with each role that they leave open given to the columns that had it in other data."""
    present = field_names(frame)
    if any("." in name and name not in present for given in columns.values() for name in as_names(given)):
        present = field_names(find_export(frame).unpack(frame))

    def carries_over(name: str, role: str) -> bool:
        column = named_column(present, name)
        if column is None or not is_meaningless(name):
            return column is not None
        # A place means the same only in a table that is laid out alike.
        cells = contents(frame, column)
        is_obvious = role in ("text", "label") and role in map(column_key, present)
        return not is_obvious and (cells.is_prose if role == "text" else not cells.is_prose)

    changes = {
        f"{role}_column": given
        for role, given in columns.items()
        if not getattr(options, f"{role}_column") and all(carries_over(name, role) for name in as_names(given))
    }
    return replace(options, **changes)
