"""An audit of a trainer's own rows."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset
from transformers import AutoConfig

from ..data.rows import column_values, make_dataset
from ..errors import InputError
from ..evidence.label_evidence import LabelEvidence
from ..features.reading import FeatureReader, Texts
from ..models.encoder.prompt import prompt_of
from ..models.heads import is_classifier
from ..models.loading import family_of, load_model
from ..review.audit import Audit
from ..review.findings import audit_of
from .batching import OWN_COLUMNS, TrainingRows, training_rows

logger = logging.getLogger(__name__)


def audit_training_rows(trainer: Any, seed: int) -> Audit:
    rows = training_rows(trainer)
    if rows is None:
        raise InputError("An audit needs a training set with a length.")
    texts = texts_of(rows, trainer.processing_class or getattr(trainer.data_collator, "tokenizer", None))
    if trainer.evidence is not None and trainer.rows.digest == rows.digest:
        evidence = trainer.evidence
    elif trainer.has_stepped:
        evidence = LabelEvidence.of_texts(rows.labels, untrained_reading(trainer, rows, texts))
    else:
        evidence = trainer.whole_training_set(rows).evidence()
    dataset = make_dataset(texts, rows.labels.ids.numpy(), trainer.label_names_in_order, row=np.arange(len(rows)))
    return audit_of(None, dataset, other_columns(rows.dataset), evidence, seed=seed)


def untrained_reading(trainer: Any, rows: TrainingRows, texts: pd.Series) -> tuple[FeatureReader | None, Texts]:
    """The model has learnt these labels by now, so its features would vouch for them."""
    model = trainer.model
    if not family_of(model).is_encoder or not model.config.name_or_path:
        logger.info("The model has trained on these labels, so the audit goes by the texts' words alone.")
        return None, rows.texts
    name = model.config.name_or_path
    is_built_in = is_classifier(AutoConfig.from_pretrained(name, trust_remote_code=False))
    base, tokenizer = load_model(name, trainer.label_names_in_order, prompt=None if is_built_in else prompt_of(model))
    return FeatureReader.on_best_device(base), Texts.of(texts, tokenizer)


def texts_of(rows: TrainingRows, tokenizer: Any) -> pd.Series:
    if rows.labels.texts is not None:
        return rows.labels.texts
    if tokenizer is None:
        raise InputError("An audit shows each row's text, so it needs a `text` column or a tokenizer.")
    tokens = rows.texts.tokens
    ids = np.split(tokens.values["input_ids"][:-1], tokens.starts[1:])
    return pd.Series(tokenizer.batch_decode(ids, skip_special_tokens=True), dtype="str")


def other_columns(dataset: Any) -> pd.DataFrame:
    """The user's own columns of single values, such as ids."""
    if not isinstance(dataset, Dataset):
        return pd.DataFrame(index=range(len(dataset)))
    schema = dataset.features.arrow_schema
    names = [entry.name for entry in schema if entry.name not in OWN_COLUMNS and not pa.types.is_nested(entry.type)]
    return pd.DataFrame({name: column_values(dataset, name) for name in names}, index=range(len(dataset)))
