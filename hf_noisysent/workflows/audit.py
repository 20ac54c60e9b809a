"""Ranks rows by how suspect their label is."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset
from transformers import set_seed

from ..data.files.locating import Data
from ..data.rows import column_values
from ..errors import InputError
from ..evidence.label_evidence import LabelEvidence, check_size
from ..evidence.labels import Labels
from ..features.reading import FeatureReader, Texts
from ..models.encoder.choice import with_chosen_encoder
from ..models.hardware import takes_device
from ..models.loading import family_of, load_chosen_model
from ..models.options import AUTO, ModelOptions, Preset
from ..review.audit import Audit
from ..review.checked_rows import with_answers, with_trusted_rows
from ..review.corrections import Corrections, read_decisions
from ..review.findings import audit_of
from ..settings import only_options, take_options
from .cross_training import as_scores, trained_scores
from .options import PlanOptions, SourceOptions
from .preparation import for_other_data
from .reading import load_for_scoring, raw_split, read_training_rows
from .row_budget import device_factor

logger = logging.getLogger(__name__)

MAX_AUDIT_ROWS = 1_000_000
# About 100,000 sentences, and about as much of one text as an encoder reads.
BALANCED_CHARACTERS, READ_CHARACTERS = 10_000_000, 1000


@takes_device
def audit_labels(
    data: Data,
    *,
    corrections: Corrections | None = None,
    trusted_data: Data | None = None,
    probabilities: Any = None,
    preset: Preset | None = None,
    second_model: str | None = None,
    thorough: bool = False,
    seed: int = 0,
    **options: Any,
) -> Audit:
    """Find the labels that are probably wrong. The data is not changed.

    Args:
        data: A corpus name, or anything that `load_labelled_file` reads.
        corrections: One file of decisions, or several. They teach the audit how the other labels go wrong.
        trusted_data: More rows, whose labels are known to be right. They teach it too.
        probabilities: Your own held-out class probabilities, a row for each labelled row and a
            column for each class in `load_labelled_file`'s order. No model is then run.
        preset: Where no `model` is named, `fast` takes a small encoder and `best` a large one. By default it is
            `balanced`, or `fast` for a very large file.
        second_model: Another encoder, whose probes join in.
        thorough: Also fine-tune the model on three folds. It takes about six times as long.
        seed: Draws the rows of the spot check, and seeds any training.
        options: Any flag of `noisysent audit`, with underscores, such as `model`.
    """
    settings = {
        "corrections": corrections,
        "trusted_data": trusted_data,
        "preset": preset,
        "second_model": second_model,
    }
    settings = options | {name: value for name, value in settings.items() if value is not None}
    settings |= {name: value for name, value in {"thorough": thorough, "seed": seed}.items() if value}
    model, reading = take_options(ModelOptions, options), only_options(SourceOptions, options)
    frame = raw_split(data, "train", reading.encoding, reading.named_columns)
    has_checks = corrections is not None or trusted_data is not None or "trusted" in frame.columns
    source = read_training_rows(frame, reading, keep_unlabelled=has_checks and probabilities is None)
    rows, others, names = source.dataset, source.other_columns, source.dataset.features["label"].names
    if len(rows) > MAX_AUDIT_ROWS:
        raise InputError(f"An audit takes at most {MAX_AUDIT_ROWS:,} rows, not {len(rows):,}. Audit the data in parts.")
    check_size(len(rows), len(names))

    decisions = read_decisions(corrections, rows)
    checked = with_answers(rows, decisions.answers, decisions.labels_then)
    if trusted_data is not None:
        checked = with_trusted_rows(
            checked, load_for_scoring(trusted_data, "train", names, for_other_data(reading, source))
        )
    labels = Labels.of_dataset(checked, len(names), allow_unlabelled=True)
    if probabilities is None:
        texts = column_values(checked, "text")
        model = with_chosen_encoder(model, names, texts, PlanOptions(preset=preset or preset_for(texts, model)).preset)
        evidence = model_evidence(checked, labels, model, second_model, thorough, seed)
    else:
        evidence = LabelEvidence.of_scores(labels, given_scores(probabilities, checked))
    audit = audit_of(data, rows, others, evidence, None if corrections is None else decisions, seed, source.workers)
    return replace(audit, settings=settings)


def preset_for(texts: pd.Series, model: ModelOptions) -> Preset:
    """An audit reads every row, so a very large file gets a smaller encoder."""
    limit = BALANCED_CHARACTERS * device_factor()
    if model.model != AUTO or texts.str.len().clip(upper=READ_CHARACTERS).sum() <= limit:
        return "balanced"
    logger.info("The file is very large, so the preset is fast. --preset balanced ranks better and takes much longer.")
    return "fast"


def model_evidence(
    rows: Dataset, labels: Labels, model: ModelOptions, second_model: str | None, thorough: bool, seed: int
) -> LabelEvidence:
    chosen, texts = [model], column_values(rows, "text")
    if second_model is not None:
        chosen.append(ModelOptions(model=second_model, max_tokens=model.max_tokens))
        if not family_of(chosen[1].model).is_encoder:
            raise InputError(f"--second-model takes an encoder, not {second_model}.")
    # Both load before either reads, so that a wrong name is refused at once.
    set_seed(seed)
    loaded = [load_chosen_model(options, rows.features["label"].names, texts) for options in chosen]
    readings = [(FeatureReader.on_best_device(network), Texts.of(texts, tokenizer)) for network, tokenizer in loaded]
    is_trained = thorough or not family_of(model.model).is_encoder
    scores = [trained_scores(rows, labels, model, seed)] if is_trained else []
    return LabelEvidence.of_texts(labels, *readings, other_scores=scores)


def given_scores(probabilities: Any, rows: Dataset) -> np.ndarray:
    values, names = np.asarray(probabilities, dtype=float), rows.features["label"].names
    is_valid = values.shape == (len(rows), len(names)) and (values >= 0).all()
    if not is_valid or not np.allclose(values.sum(1), 1, atol=0.01):
        raise InputError(f"The probabilities must be {len(rows)} rows that sum to 1, with the columns {names}.")
    return as_scores(values)
