"""Reads a DATA argument as rows to train on, to audit or to score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from datasets import Dataset

from ..data.columns import column_key, require_column
from ..data.corpora import find_corpus, load_corpus
from ..data.crowd import has_repeated_answers, load_crowd_labels
from ..data.labelled import ReadingOptions, column_values, label_rows, load_labelled_file, with_column
from ..data.labels import spell_labels
from ..data.locating import Data, pick_split, read_splits
from ..data.sentences import infer_scale, ratings_of, split_reviews
from ..errors import InputError
from .options import DataOptions, SentenceOptions, SourceOptions


def is_corpus(data: Data) -> bool:
    return find_corpus(data) is not None and not Path(str(data)).is_file()


@dataclass
class TrainingSource:
    """The training rows as an audit numbers them: `dataset` has their numbers in `row`."""

    dataset: Dataset
    other_columns: pd.DataFrame
    workers: pd.DataFrame | None = None
    rating_scale: list[float] | None = None


def read_training_rows(frame: pd.DataFrame, options: SourceOptions) -> TrainingSource:
    """Rows keep their place in the file. Sentences and crowd items are numbered as they come."""
    workers, others, scale = None, None, None
    if options.answers is not None or has_repeated_answers(frame, options):
        tables = (frame,) if options.answers is None else (options.answers, frame)
        crowd = load_crowd_labels(*tables, vote=options.vote, **options.reading)
        dataset, workers = crowd.dataset, crowd.workers
    else:
        rows = label_rows(frame, options, fractions=options.sentences)
        dataset, others = rows.dataset, rows.source.drop(columns=[rows.text_column, rows.label_column])
    if options.sentences:
        scale = list(options.rating_scale or infer_scale(dataset.features["label"].names) or ()) or None
        dataset = sentences_of(dataset, replace(options, rating_scale=scale))
        others = column_values(dataset, "group").to_frame("group")
    others = pd.DataFrame(index=range(len(dataset))) if others is None else others
    return TrainingSource(with_column(dataset, "row", others.index.to_numpy()), others, workers, scale)


def sentences_of(reviews: Dataset, options: SentenceOptions) -> Dataset:
    scale = options.rating_scale and (options.rating_scale[0], options.rating_scale[1])
    return split_reviews(reviews, scale=scale or None, neutral=options.neutral, language=options.language)


def raw_split(data: Data, split: str, encoding: str) -> pd.DataFrame:
    return pick_split(read_splits(load_corpus(str(data)) if is_corpus(data) else data, encoding), split)


def load_for_scoring(data: Data, split: str, names: Sequence[str], options: SentenceOptions) -> Dataset:
    """Rows labelled with the classes `names`. With `sentences`, rated reviews are split too."""
    try:
        frame = raw_split(data, split, options.encoding)
        reading = reading_for(frame, options)
        labels = spell_labels(frame[require_column(list(frame.columns), "label", reading.label_column)])
        if options.sentences and ratings_of(list(set(labels) - {""})) is not None:
            reviews = label_rows(frame, reading, sorted(set(labels) - {""})).dataset
            return load_labelled_file(sentences_of(reviews, options), label_names=names)
        return label_rows(frame, reading, names).dataset
    except InputError as error:
        raise InputError(f"In the {split} data: {error}") from error


def reading_for(frame: pd.DataFrame, options: SentenceOptions) -> ReadingOptions:
    """A training run's column flags are about its training data, and other files may lack those columns."""
    if not isinstance(options, DataOptions):
        return options
    present = set(map(column_key, frame.columns))
    return ReadingOptions(**{flag: name for flag, name in options.reading.items() if column_key(name) in present})
