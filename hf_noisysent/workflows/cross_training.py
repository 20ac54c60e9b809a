"""Class scores for each row from networks that were trained without it, its group and its duplicates."""

import tempfile

import numpy as np
from datasets import Dataset
from tqdm.auto import tqdm

from ..data.rows import UNLABELLED, column_values, make_dataset
from ..data.splits import copy_ids, inseparable_clusters
from ..estimation.folds import assign_folds
from ..evidence.labels import Labels
from ..models.loading import family_of
from ..models.options import ModelOptions
from .fitting import Job, build_trainer, train_in_scratch, trained_classifier
from .options import DataOptions
from .preparation import RunData

FOLDS = 3
ONE_EPOCH_ROWS = 2500


def as_scores(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(probabilities, 1e-4 / probabilities.shape[1]))
    return logs - logs.mean(1, keepdims=True)


def trained_scores(rows: Dataset, labels: Labels, model: ModelOptions, seed: int) -> np.ndarray:
    """The networks see only the labels as they were given, so that checked rows can judge them."""
    texts, noisy, names = column_values(rows, "text"), labels.noisy_ids.numpy(), rows.features["label"].names
    order, folds = np.random.default_rng(seed).permutation(len(rows)), np.zeros(len(rows), int)
    folds[order] = assign_folds(inseparable_clusters(texts, labels.groups, copy_ids(texts))[order], FOLDS)
    scores = np.zeros((len(rows), len(names)))
    for fold in tqdm(np.unique(folds), "Folds", leave=False, delay=2, disable=None):
        seen = (folds != fold) & (noisy != UNLABELLED)
        if len(np.unique(noisy[seen])) < 2:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            settings = {"output_dir": scratch, "save_strategy": "no", "seed": seed}
            if family_of(model.model).is_encoder and seen.sum() >= ONE_EPOCH_ROWS:
                settings["num_train_epochs"] = 1
            data = RunData(make_dataset(texts[seen], noisy[seen], names), "fold")
            trainer = build_trainer(Job(DataOptions(), model, settings), data)
            train_in_scratch(trainer)
        scores[folds == fold] = as_scores(trained_classifier(trainer).probabilities(texts[folds == fold]))
    return scores
