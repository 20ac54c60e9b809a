"""Learns from a few checked rows how the labels go wrong, including errors that follow the text.

A row with the label `g` has the class `y` with the chance

    P(y | text, g) = softmax(trust [y = g] + confusions[g] + clues(text) . weights + bias)[y]

The clues are two readings of the probes that were fitted to the noisy labels, and two probes that were fitted to
the checked rows. The parameters maximise the likelihood of the checked answers under normal priors. Where a
row's label is not known, the chance is averaged over the labels that it would most likely have had.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .optimising import MAX_PAIRED_CLASSES, log_normal, maximise
from .ridge import Probe, shares_by_skill, standardised

# Before any check, the label, the calibrated probes and the standardised probes are all partly believed.
PRIOR_TRUST, PRIOR_WEIGHTS = 0.6, (0.3, 0.6)
WEIGHT_DEVIATION, OFFSET_DEVIATION = 0.5, 0.15
MAX_LOGIT_SPREAD = 2.0
KERNEL_PENALTY, MAX_KERNEL_ROWS = 0.3, 2000
SMOOTHING_PENALTY, SMOOTHING_SHARE, SMOOTHING_ROUNDS = 0.15, 0.5, 2
LIKELY_LABELS = 3
SUSPICION_BINS, MAX_CROWDING = 10, 2.0
# In nats. The checks must favour this model by so much before it counts as much as the noise model.
EVIDENCE_NEEDED = 4.0
# Fewer checks than this get less than their full say, and it takes twice as many to dismiss the labels.
ENOUGH_CHECKS = 25


class Lesson(NamedTuple):
    """What the checked rows taught."""

    probabilities: Tensor
    weight: float  # from 0 to 1: how far they overrule the noise model
    uses_labels: bool


@dataclass
class Clues:
    """What is known of each row before any check.

    Attributes:
        labels: The label that it has, or those that it would most likely have had.
        chances: The chance of each of those.
        scores: Of shape (rows, classes, clues).
    """

    labels: Tensor
    chances: Tensor
    scores: Tensor

    @classmethod
    def of(cls, label_chances: Tensor, logits: Tensor, balanced_scores: Tensor) -> Clues:
        chances, labels = label_chances.topk(min(LIKELY_LABELS, label_chances.shape[1]))
        logits = logits - logits.mean(1, keepdim=True)
        logits = logits * (MAX_LOGIT_SPREAD / logits.std().clamp(min=MAX_LOGIT_SPREAD))
        return cls(labels, chances / chances.sum(1, keepdim=True), torch.stack([logits, balanced_scores], 2))

    def __getitem__(self, rows: Tensor) -> Clues:
        return Clues(self.labels[rows], self.chances[rows], self.scores[rows])

    def with_scores(self, scores: Tensor) -> Clues:
        return Clues(self.labels, self.chances, scores)


class AnswerModel:
    """The formula above, fitted to the `answers` of rows that each count by their `weights`."""

    def __init__(self, clues: Clues, answers: Tensor, weights: Tensor, prior: Sequence[float], uses_labels: bool):
        classes = clues.scores.shape[1]
        self.prior, self.label_scale = torch.tensor(prior), math.log(4 * classes) * uses_labels
        self.trust, self.slopes, self.bias = torch.zeros(1), torch.zeros(len(prior)), torch.zeros(classes)
        self.confusions = torch.zeros((classes, classes) if uses_labels and classes <= MAX_PAIRED_CLASSES else 1)
        unknown = [self.trust, self.slopes, self.bias, self.confusions]

        def log_posterior() -> Tensor:
            chances = self.probabilities(clues, self.text_logits(clues)).gather(1, answers[:, None])[:, 0]
            return weights @ (chances + 1e-12).log() + log_normal(*unknown)

        self.log_posterior = maximise(log_posterior, unknown, len(answers), tolerance=1e-6)

    def text_logits(self, clues: Clues) -> Tensor:
        return clues.scores @ (self.prior + self.slopes * WEIGHT_DEVIATION) + self.bias * OFFSET_DEVIATION

    def probabilities(self, clues: Clues, text_logits: Tensor) -> Tensor:
        trust = (PRIOR_TRUST + self.trust * WEIGHT_DEVIATION) * self.label_scale
        by_label = trust * torch.eye(len(self.bias)) + self.confusions * OFFSET_DEVIATION
        result = torch.zeros_like(text_logits)
        for labels, chances in zip(clues.labels.T, clues.chances.T, strict=True):
            result = result + chances[:, None] * (text_logits + by_label.index_select(0, labels)).softmax(1)
        return result


def learn_from_checks(
    probes: Sequence[Probe], clues: Clues, unchecked: Tensor, rows: Tensor, answers: Tensor, weights: Tensor
) -> Lesson:
    """`rows` have the classes `answers`. `unchecked` holds the noise model's beliefs, which saw none of them."""
    truth = F.one_hot(answers, unchecked.shape[1]).float()
    first = AnswerModel(clues[rows], answers, weights, PRIOR_WEIGHTS, uses_labels=True)
    surprises = truth - first.probabilities(clues[rows], first.text_logits(clues[rows]))
    own_scores = checked_probe_scores(probes, rows, torch.stack([surprises, truth - truth.mean(0)], 2))

    every_clue = clues.with_scores(torch.cat([clues.scores, own_scores], 2))
    model = AnswerModel(every_clue[rows], answers, weights, (*PRIOR_WEIGHTS, 0, 0), uses_labels=True)
    own_clues = clues.with_scores(own_scores[:, :, 1:])
    alone = AnswerModel(own_clues[rows], answers, weights, (1.0,), uses_labels=False)
    uses_labels = model.log_posterior > alone.log_posterior or bool(weights.sum() < 2 * ENOUGH_CHECKS)
    model, clues = (model, every_clue) if uses_labels else (alone, own_clues)

    logits = model.text_logits(clues)
    probabilities = model.probabilities(clues, logits)
    for _ in range(SMOOTHING_ROUNDS):
        neighbours = smoothed(probes, probabilities.index_copy(0, rows, truth), logits)
        probabilities = model.probabilities(clues, logits.lerp(neighbours, SMOOTHING_SHARE))
    evidence = model.log_posterior - weights @ (unchecked[rows, answers] + 0.01).log()
    weight = float((evidence - EVIDENCE_NEEDED).sigmoid()) * min(len(rows) / ENOUGH_CHECKS, 1) ** 2
    return Lesson(probabilities, weight, uses_labels)


def checked_probe_scores(probes: Sequence[Probe], rows: Tensor, targets: Tensor) -> Tensor:
    """One ridge regression on all features of the checked rows. Each of those is scored by the fit without it."""
    stride = 1 + len(rows) // MAX_KERNEL_ROWS
    rows, shape, targets = rows[::stride], targets.shape[1:], targets[::stride].flatten(1)
    seen = [probe.rows(rows.numpy()) for probe in probes]
    scales = torch.tensor([1 / (float(probe.grams[-1].trace()) + 1e-9) for probe in probes])
    kernels = torch.stack([values @ values.T for values in seen], 2)
    alone = [leave_one_out(kernel, targets)[1] for kernel in (kernels * scales).unbind(2)]
    scales *= shares_by_skill(torch.stack(alone, 2), targets)
    duals, left_out = leave_one_out(kernels @ scales, targets)
    scores = torch.zeros(len(probes[0].folds), targets.shape[1])
    for probe, scale, values in zip(probes, scales, seen, strict=True):
        weights = scale * values.T @ duals
        for _, places, chunk in probe.chunks():
            scores[places] += chunk @ weights
    scores[rows] = left_out
    scores = scores.unflatten(1, shape)
    return scores / (scores[rows].std((0, 1), correction=0) + 1e-3)


def leave_one_out(kernel: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Kernel ridge regression: its dual weights, and each row's prediction from the other rows."""
    inverse = torch.linalg.inv(kernel + KERNEL_PENALTY * torch.eye(len(kernel)))
    duals = inverse @ targets
    return duals, targets - duals / inverse.diagonal()[:, None]


def smoothed(probes: Sequence[Probe], beliefs: Tensor, logits: Tensor) -> Tensor:
    """What similar texts are believed to be, on the scale of `logits`. This is how unchecked rows join in."""
    sharp = F.normalize(beliefs**3, p=1)
    sharp -= sharp.mean(0)
    scores = torch.stack([probe.held_out(sharp, SMOOTHING_PENALTY) for probe in probes], 2)
    scores = scores @ shares_by_skill(scores, sharp)
    return logits.mean(0) + standardised(scores) * logits.std(0, correction=0)


def representativeness(suspicion: Tensor, rows: Tensor, has_label: Tensor) -> Tensor:
    """A weight for each checked row: 1, or less where the checks crowd into one stretch of the ranking.

    The top of the list is nearly all wrong labels, and would teach that no label can be trusted.
    """
    ranks = torch.searchsorted(suspicion[has_label].sort().values, suspicion[rows])
    bins, is_ranked = (ranks * SUSPICION_BINS // (has_label.sum() + 1)), has_label[rows]
    counts = torch.bincount(bins[is_ranked], minlength=SUSPICION_BINS).float()
    room = MAX_CROWDING * counts.median().clamp(min=counts.mean() / 2).clamp(min=1)
    return torch.where(is_ranked, (room / counts[bins]).clamp(max=1), 1.0)
