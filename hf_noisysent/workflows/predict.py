"""Uses a saved classifier: scores it, or labels a file with it."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..data.answers.finding import text_columns
from ..data.corpora.loading import load_corpus
from ..data.files.columns import as_names, joined_texts, listed
from ..data.files.formats.writers import Spool, check_fits_excel
from ..data.files.locating import Data, read_chunks
from ..data.files.names import is_known_name
from ..data.files.writing import beside_user_columns, check_output, print_table, write_table
from ..data.labelled import ReadingOptions
from ..data.rows import column_values, label_ids
from ..metrics.scores import confusion_counts
from ..models.classifier import TextClassifier
from ..models.coverage import report_coverage, sample_step
from ..models.hardware import takes_device
from ..models.loading import readable_tokens
from ..review.safekeeping import check_decisions_are_safe
from ..settings import only_options
from .options import SentenceOptions
from .reading import is_corpus, load_for_scoring, raw_split, with_columns
from .scoring import scores_of

logger = logging.getLogger(__name__)


@takes_device
def evaluate(model: str | Path, data: Data, *, split: str = "test", **options: Any) -> dict[str, Any]:
    """Score a saved classifier: rows, accuracy and its interval, F1 by class, macro F1, calibration error.

    `confusion` counts, for each label, the rows predicted as each class. Where the classes are ratings, `mean_error`
    is the mean distance between the predicted rating and the label.
    """
    reading, classifier = only_options(SentenceOptions, options), TextClassifier.load(str(model))
    trained_on = training_columns(classifier, "text", "label")
    frame = raw_split(data, split, reading.encoding, header_names(reading, trained_on))
    rows = load_for_scoring(frame, split, classifier.label_names, with_columns(reading, frame, trained_on))
    texts, step = column_values(rows, "text"), sample_step(len(rows))
    report_reading(model, classifier, list(texts[::step]), step)
    probabilities = classifier.probabilities(texts)
    names, labels = classifier.label_names, label_ids(rows)
    return scores_of(probabilities, labels, names) | {
        "confusion": confusion_counts(probabilities.argmax(1), labels, names)
    }


@takes_device
def predict(
    model: str | Path,
    data: Data,
    output: str | Path | None = None,
    *,
    split: str = "test",
    all_scores: bool = False,
    exact_text: bool = False,
    **options: Any,
) -> None:
    """Write every row of `data`, in order, with `predicted_label` and `confidence`.

    Args:
        model: A trained classifier: a folder or a Hub id.
        data: A corpus name, or anything that `load_labelled_file` reads. It needs no labels.
        output: The table to write. By default, CSV on standard output.
        split: The split to take, where the data has several.
        all_scores: Also write each class's probability, as `probability_<class>`.
        exact_text: In CSV and TSV, leave out the marks that make the file safe and legible in a spreadsheet.
        options: `text_column` and `encoding`.
    """
    reading, path = only_options(ReadingOptions, options), None if output is None else Path(output).expanduser()
    if path:
        check_output(path, inputs=[data])
        check_decisions_are_safe(path)
    classifier = TextClassifier.load(str(model))
    trained_on = training_columns(classifier, "text")
    source = load_corpus(str(data)) if is_corpus(data) else data
    # Reading to the end first finds a bad line, or a late field, before the long work.
    table = Spool(read_chunks(source, split, reading.encoding, header_names(reading, trained_on)))
    if path and path.suffix.lower() == ".xlsx":
        check_fits_excel(table)
    first = next(iter(table))
    columns = text_columns(first, with_columns(reading, first, trained_on))
    logger.info(f"Reading texts from {listed(columns)}.")
    step = sample_step(table.rows)
    report_reading(model, classifier, [text for chunk in table for text in joined_texts(chunk[::step], columns)], step)

    def predicted() -> Iterator[pd.DataFrame]:
        for chunk in table:
            results = predictions(classifier, joined_texts(chunk, columns), all_scores)
            yield pd.concat([beside_user_columns(chunk, results), pd.DataFrame(results, chunk.index)], axis=1)
            progress.update(len(chunk))

    with tqdm(desc="Predicted", total=table.rows, unit=" rows", delay=2) as progress:
        if path:
            write_table(predicted(), path, exact_text)
        else:
            print_table(predicted(), exact_text)
    logger.info(f"Wrote {table.rows:,} rows with their predictions to {path or 'standard output'}.")


def report_reading(model: str | Path, classifier: TextClassifier, sample: list[str], step: int) -> None:
    limit = readable_tokens(classifier.model, classifier.tokenizer)
    report_coverage(str(model), classifier.tokenizer, limit, sample, step)


def predictions(classifier: TextClassifier, texts: pd.Series, all_scores: bool) -> dict[str, np.ndarray]:
    probabilities, names = classifier.probabilities(texts), np.array(classifier.label_names, dtype=object)
    rounded = probabilities.astype(float).round(6)
    scores = {f"probability_{name}": column for name, column in zip(names, rounded.T, strict=True) if all_scores}
    return {"predicted_label": names[probabilities.argmax(1)], "confidence": rounded.max(1), **scores}


def training_columns(classifier: TextClassifier, *roles: str) -> dict[str, Any]:
    """The columns that the model was trained on, if it recorded them."""
    recorded = getattr(classifier.model.config, "data_columns", None) or {}
    return {role: recorded[role] for role in roles if role in recorded}


def header_names(reading: ReadingOptions, trained_on: dict[str, Any]) -> list[str]:
    """A usual name is left to the reader: in a list of texts, a line that says "text" must not become the header."""
    recorded = [name for given in trained_on.values() for name in as_names(given) if not is_known_name(name)]
    return reading.named_columns or recorded
