"""The figures that a run reports: its scores, a plain baseline's, and what the spot check shows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ..data.ratings import rating_scale_of
from ..data.rows import column_values, label_ids, labelled_rows
from ..data.splits import stratified_subset
from ..estimation.accuracy import accuracy_of_similar
from ..evidence.label_evidence import LabelEvidence
from ..features.reading import FeatureReader, Texts
from ..metrics.scores import score_predictions
from ..models.classifier import TextClassifier
from ..models.heads import linear_layers
from ..models.linear import fit_tfidf
from ..training.trainer import NoisyLabelTrainer
from ..training.training_set import HALF_PRECISIONS
from .fitting import trained_classifier
from .preparation import RunData

BASELINE_ROWS, COMPARED_ROWS, READ_ROWS = 30_000, 1000, 50_000
Predictor = Callable[[Sequence[str]], np.ndarray]


def scores_of(probabilities: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """Where the classes are ratings, `mean_error` is the mean distance between the predicted one and the label."""
    scores = score_predictions(probabilities, labels, names)
    if (ratings := rating_scale_of(names)) is not None:
        scores["mean_error"] = float(abs(ratings[probabilities.argmax(1)] - ratings[labels]).mean())
    return scores


def score_splits(probabilities: Predictor, data: RunData) -> dict[str, dict[str, Any]]:
    """Score a function from texts to probabilities on each evaluation split."""
    return {
        split: {"labels": data.quality[split]}
        | scores_of(probabilities(column_values(rows, "text").tolist()), label_ids(rows), data.label_names)
        for split, rows in sorted(data.evaluation.items(), reverse=True)
    }


def predictor_of(trainer: NoisyLabelTrainer) -> Predictor:
    """Without steps the encoder is as it was, so texts that have been read are not read again."""
    classifier = trained_classifier(trainer)
    if trainer.method.takes_steps:
        return classifier.probabilities
    reader = FeatureReader(classifier.model, HALF_PRECISIONS.get(trainer.accelerator.mixed_precision))
    layer = linear_layers(classifier.model)[-1]

    @torch.no_grad()
    def probabilities(texts: Sequence[str]) -> np.ndarray:
        logits = []
        for start in range(0, len(texts), READ_ROWS):
            chunk = texts[start : start + READ_ROWS]
            features = reader.read(Texts.of(chunk, classifier.tokenizer), np.arange(len(chunk)))[0]
            logits.append(layer(torch.from_numpy(features[:][:, : layer.in_features]).to(layer.weight)))
        return torch.cat(logits).softmax(1).cpu().numpy()

    return probabilities


def baseline_scores(run: RunData) -> dict[str, Any]:
    if not run.evaluation:
        return {}
    rows = stratified_subset(labelled_rows(run.train), BASELINE_ROWS)
    return score_splits(fit_tfidf(column_values(rows, "text").tolist(), label_ids(rows), len(run.label_names)), run)


def spot_check_scores(
    run: RunData, evidence: LabelEvidence, classifier: TextClassifier, is_probe: bool
) -> dict[str, Any]:
    """The model has learnt from the spot check, so its rows score probes that were fitted again without them.

    That measures a model that is a probe. For another, the figure is carried over by how far the two agree.
    """
    accuracy = evidence.accuracy(run.spot_check, run.skipped, head_only=is_probe)
    scores: dict[str, Any] = {"rows": len(run.spot_check)}
    if not is_probe:
        rows = np.random.default_rng(0).permutation(len(evidence.labels))[:COMPARED_ROWS]
        assert evidence.labels.texts is not None
        ours = torch.from_numpy(classifier.probabilities(evidence.labels.texts.iloc[rows]).argmax(1))
        places = torch.from_numpy(rows)
        theirs = evidence.predictions(head_only=False)[places]
        accuracy = accuracy_of_similar(accuracy, theirs, ours, evidence.beliefs.probabilities[places])
        scores["agreement_with_probes"] = float((ours == theirs).double().mean())
    return scores | {"accuracy": accuracy.estimate, "accuracy_interval": [accuracy.low, accuracy.high]}
