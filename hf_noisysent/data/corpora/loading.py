"""Loads a corpus of the catalogue as train, validation and test splits."""

import logging
import math
import zipfile
from pathlib import Path

import datasets
import pandas as pd
from datasets import Dataset, DatasetDict

from ...errors import InputError, first_line
from ..files.columns import listed
from ..files.locating import read_splits
from ..groups import with_inheritance
from ..labelled import load_labelled_file, texts_of
from ..labels import encode_labels
from ..rows import column_values, make_dataset, take_rows
from ..sentences import split_reviews
from ..splits import hold_out, stratified_subset
from .catalogue import CORPORA, THREE_CLASSES, Corpus, Source
from .formats import Splits

logger = logging.getLogger(__name__)

SAMPLE_FOLDER = Path(__file__).parent / "sample"
HELD_OUT_SHARE = 0.1
MAX_VALIDATION_ROWS = 10_000
SAME_SENTENCE_SIMILARITY = 0.8


def find_corpus(data: object) -> Corpus | None:
    """The entry that a DATA argument such as "fp" or "fp:75" names."""
    return CORPORA.get(data.partition(":")[0].lower()) if isinstance(data, str) else None


def load_corpus(name: str, *, subset: int | None = None, seed: int = 0) -> DatasetDict:
    """Load a public corpus as `train`, `validation` and `test`.

    Args:
        name: A name that `noisysent corpora` lists. A variant follows a colon, as in `fp:75`.
        subset: Keep this many training rows, stratified, and a tenth as many of each split that is made.
        seed: Seeds the subset, and the splits that the corpus does not come with.
    """
    corpus = find_corpus(name)
    if corpus is None:
        raise InputError(f"There is no corpus {name!r}. The corpora are {', '.join(CORPORA)}.")
    variant = name.partition(":")[2].lower() or corpus.variants[0]
    if variant not in corpus.variants:
        raise InputError(f"{name}: the variants of this corpus are {listed(corpus.variants)}.")
    if subset is not None and subset < 1:
        raise InputError(f"The subset must have at least one row, not {subset}.")
    splits = official_splits(corpus, variant)
    rows = len(splits["train"])
    sizes = {"test": HELD_OUT_SHARE * rows, "validation": min(HELD_OUT_SHARE * rows, MAX_VALIDATION_ROWS)}
    for split, size in sizes.items():
        if split not in splits:
            splits["train"], splits[split] = hold_out(splits["train"], size / len(splits["train"]), seed)
            if subset:
                splits[split] = stratified_subset(splits[split], math.ceil(subset * HELD_OUT_SHARE), seed)
    if subset:
        splits["train"] = stratified_subset(splits["train"], subset, seed)
    return DatasetDict({split: splits[split] for split in ("train", "validation", "test")})


def official_splits(corpus: Corpus, variant: str) -> dict[str, Dataset]:
    if corpus.source is None:
        sentences = load_labelled_file(SAMPLE_FOLDER / "sentences.csv")
        test, validation = hold_out(sentences, 0.25)
        return {"train": split_reviews(SAMPLE_FOLDER / "reviews.csv"), "validation": validation, "test": test}
    frames = read_source(corpus.source, variant)
    if corpus.held_out_from:
        frames = {"train": pd.concat(frames.values())}
    classes = THREE_CLASSES if variant == "neutral" else corpus.classes
    splits = {split: encode_split(frame, corpus.source, classes) for split, frame in frames.items()}
    splits = {split: with_inheritance(rows, quietly=split != "train") for split, rows in splits.items()}
    if corpus.held_out_from:
        noisy = load_corpus(corpus.held_out_from)
        splits |= {split: noisy[split].select_columns(["text", "label"]) for split in ("validation", "test")}
        held_out = pd.concat([column_values(splits[split], "text") for split in ("validation", "test")])
        splits["train"] = without_lookalikes(splits["train"], held_out)
    return splits


def read_source(source: Source, variant: str) -> Splits:
    files = source.files
    is_local = all(file.local_copy() for file in files)
    if not is_local and source.local_slice and all(file.local_copy() for file in source.local_slice):
        logger.warning(f"{files[0].path} is not in the data folder, so its slice there is used.")
        files = source.local_slice
    advice = " ".join(file.advice() for file in files)
    if source.hub and not is_local:
        try:
            splits = read_splits(datasets.load_dataset(source.hub.repository, revision=source.hub.revision))
        except Exception as error:  # each client has its own family of network errors
            raise InputError(f"The download from {source.hub} failed ({first_line(error)}). {advice}") from error
    else:
        paths = [file.obtain() for file in files]
        try:
            splits = source.read(paths, variant)
        except (KeyError, ValueError, OSError, zipfile.BadZipFile) as error:
            raise InputError(f"{paths[0]} is partial or changed ({first_line(error)}). {advice}") from error
    rows = sum(map(len, splits.values()))
    if source.rows and rows != source.rows:
        raise InputError(f"The corpus is partial or changed: {rows:,} rows, not {source.rows:,}. {advice}")
    return splits


def encode_split(frame: pd.DataFrame, source: Source, classes: tuple[str, ...]) -> Dataset:
    labels = texts_of(frame["label"]).replace(dict(source.codes))
    if "neutral" not in classes and (neutral := (labels == "neutral").to_numpy()).any():
        logger.info(f"Left out {neutral.sum()} neutral test rows; the variant ':neutral' keeps them.")
        frame, labels = frame[~neutral], labels[~neutral]
    extra = {"group": frame["group"].to_numpy()} if "group" in frame else {}
    return make_dataset(texts_of(frame["text"]), encode_labels(labels, classes), classes, **extra)


def without_lookalikes(dataset: Dataset, held_out: pd.Series) -> Dataset:
    """Drop rows that match a held-out sentence, even where its tokens or accents were changed."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    def letters(texts: pd.Series) -> pd.Series:
        return "^" + texts.str.lower().str.replace(r"-[lr][rsc]b-|[^a-z0-9]", "", regex=True) + "$"

    texts = letters(column_values(dataset, "text"))
    grams = TfidfVectorizer(analyzer="char", ngram_range=(5, 5), use_idf=False)
    vectors = grams.fit_transform(pd.concat([texts, letters(held_out)]))
    nearest = (vectors[: len(texts)] @ vectors[len(texts) :].T).max(axis=1).toarray().ravel()
    is_new = (nearest < SAME_SENTENCE_SIMILARITY) & ~texts.isin(letters(held_out)).to_numpy()
    return take_rows(dataset, is_new.nonzero()[0])
