"""Each row's class probabilities, from its text, its label and any checked rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from .checked_rows import SMOOTHING_PENALTY, Clues, learn_from_checks, representativeness
from .noise_model import NoiseModel, calibrate, fit_inherited, fit_noise_model, ignorant_model, least_flips, posterior
from .ratings import are_ordered, blur
from .ridge import Features, Probe, contrasts, standardised
from .sparse_ridge import held_out_scores

UNCHECKED = -1
# Inherited labels would choose a light penalty, to fit the topics that their errors follow.
INHERITED_PENALTY = 10.0
# The most that a label is suspected of following a pattern. Below a half, it orders rows and flags none.
PATTERN_SUSPICION = 0.25
# The lesson's weight from which the noise model has no say to speak of.
FULL_WEIGHT = 0.95


@dataclass
class Beliefs:
    """What is believed of each row.

    Attributes:
        probabilities: Its class, given all that is known. For a checked row that is the answer.
        targets: Its label, corrected as far as the checked rows can vouch for. This is what a model should fit.
        suspicion: The chance that its label is wrong, for ranking.
        lesson_weight: From 0 to 1: how far the checked rows overrule the noise model.
        uses_labels: False where the checked rows showed that the given labels add nothing.
    """

    probabilities: Tensor
    targets: Tensor
    suspicion: Tensor
    lesson_weight: float = 0.0
    uses_labels: bool = True

    def of(self, rows: Tensor) -> Beliefs:
        return replace(
            self, probabilities=self.probabilities[rows], targets=self.targets[rows], suspicion=self.suspicion[rows]
        )


class Head(NamedTuple):
    """A linear classifier on the first probe's features."""

    weight: Tensor  # (classes, features)
    bias: Tensor
    held_out_logits: Tensor


class Estimator:
    """Fits the probes and the noise model once. `beliefs` then adds any set of checked rows.

    Args:
        features: Tables with a row for each text. Each gets a probe. Sparse ones only help to judge the labels.
        folds: Each row's fold. No row is scored by a fit that saw its fold.
        given: Each row's label as a distribution, or zeros where it has none.
        sources: Where labels are inherited, the group that each row has its label from.
        copies: An id that rows with the same text share.
        other_scores: Held-out scores of shape (rows, classes) from other models.
        votes: How many times each row's label counts among those of its copies.
        ratings: Each class as a number. They are kept only if the texts bear out their order.
    """

    def __init__(
        self,
        features: Sequence[Features | sparse.csr_array],
        folds: Tensor,
        given: Tensor,
        sources: Tensor | None = None,
        copies: Tensor | None = None,
        other_scores: Sequence[Tensor] = (),
        votes: Tensor | None = None,
        ratings: Tensor | None = None,
    ) -> None:
        self.given, self.sources, self.has_label = given, sources, given.sum(1) > 0
        # What `predictions` adds to each class's logit, where the rows are a sample that overrates some classes.
        self.class_shifts = torch.zeros(given.shape[1])
        self.probes = [Probe(table, folds) for table in features if not sparse.issparse(table)]
        self.ratings = None
        if ratings is not None:
            plain_scores = self.probes[0].held_out(contrasts(given), 1.0) if self.probes else other_scores[0]
            self.ratings = ratings if are_ordered(ratings, plain_scores, given) else None
        targets = self.probe_targets(given)
        scores = [probe.held_out(targets, self.penalty(probe, targets)) for probe in self.probes]
        scores += [held_out_scores(table, folds, targets) for table in features if sparse.issparse(table)]
        stacked = torch.stack([*scores, *other_scores], 2)
        stacked -= stacked.mean(1, keepdim=True)
        calibration, self.matrix = self.fit_noise(stacked)
        self.logits = calibration.logits(stacked)
        # Copies of a text have one class, so each hears the labels that the others were given.
        self.copies = copies = torch.arange(len(given)) if copies is None else copies
        cast = given if votes is None else given * votes[:, None]
        heard = torch.zeros(int(copies.max()) + 1, given.shape[1]).index_add_(0, copies, cast)[copies]
        other_labels = F.normalize((heard - given).clamp(min=0), p=1, eps=1)
        self.hints = other_labels @ self.matrix.clamp(min=1e-9).log().T
        self.unchecked = posterior(self.logits + self.hints, given, self.matrix)
        # A rule or a model overuses some labels, and the probes learn that too. Standardising undoes it.
        balanced = standardised(stacked @ (1 / (stacked.std((0, 1), correction=0) + 1e-9)))
        flipped = 1 - (self.unchecked * given).sum(1)
        patterned = 1 - (balanced.softmax(1) * given).sum(1)
        self.suspicion = flipped + (1 - flipped) * PATTERN_SUSPICION * patterned**2
        label_chances = torch.where(self.has_label[:, None], heard, self.logits.softmax(1) @ self.matrix)
        self.clues = Clues.of(label_chances, self.logits, balanced)

    def probe_targets(self, labels: Tensor) -> Tensor:
        return contrasts(labels if self.ratings is None else labels @ blur(self.ratings))

    def penalty(self, probe: Probe, targets: Tensor, is_corrected: bool = False) -> float:
        return probe.best_penalty(targets) if self.sources is None or is_corrected else INHERITED_PENALTY

    def fit_noise(self, scores: Tensor) -> NoiseModel:
        if not self.has_label.any():
            return ignorant_model(*scores.shape[1:])
        scores, given = scores[self.has_label], self.given[self.has_label]
        if self.sources is None:
            return fit_noise_model(scores, given)
        return fit_inherited(scores, given, self.sources[self.has_label])

    @cached_property
    def flip_rates(self) -> tuple[float, float]:
        """The lowest share of flips that the labels allow, and the likeliest."""
        if not self.has_label.any():
            return 0.0, 0.0
        return least_flips(self.logits[self.has_label], self.given[self.has_label], self.matrix)

    def suggestions(self, beliefs: Beliefs, answers: Tensor) -> Tensor:
        """Each row's likeliest class. The noise model overrules a label only if its lowest rate of flips would."""
        least, likeliest = self.flip_rates
        share = min((least + 1 / len(answers)) / max(likeliest, 1e-9), 1.0)
        cautious = posterior(self.logits + self.hints, self.given, torch.eye(len(self.matrix)).lerp(self.matrix, share))
        probabilities = beliefs.probabilities + (1 - beliefs.lesson_weight) * (cautious - self.unchecked)
        return torch.where(answers == UNCHECKED, probabilities.argmax(1), answers)

    def beliefs(self, answers: Tensor | None = None) -> Beliefs:
        """`answers` holds the class of each checked row, and `UNCHECKED` for the others."""
        targets = torch.where(self.has_label[:, None], self.given, self.unchecked)
        if answers is None or not len(rows := (answers != UNCHECKED).nonzero()[:, 0]):
            return Beliefs(self.unchecked, targets, self.suspicion)
        weights = representativeness(self.suspicion, rows, self.has_label)
        lesson = learn_from_checks(self.probes, self.clues, self.unchecked, rows, answers[rows], weights)
        lesson = lesson if self.has_label.any() else lesson._replace(weight=1.0)
        truth = F.one_hot(answers[rows], self.given.shape[1]).float()
        probabilities, targets = (
            values.lerp(lesson.probabilities, lesson.weight).index_copy_(0, rows, truth)
            for values in (self.unchecked, targets)
        )
        suspicion = self.suspicion.lerp(1 - (lesson.probabilities * self.given).sum(1), lesson.weight)
        suspicion[rows] = 1 - (truth * self.given[rows]).sum(1)
        uses_labels = lesson.uses_labels or lesson.weight < FULL_WEIGHT
        return Beliefs(probabilities, targets, suspicion, lesson.weight, uses_labels)

    def head(self, beliefs: Beliefs) -> Head:
        """The first probe, fitted to the corrected labels and calibrated."""
        probe, targets, is_corrected = self.probes[0], self.probe_targets(beliefs.targets), beliefs.lesson_weight > 0.5
        penalty = self.penalty(probe, targets, is_corrected)
        scores = probe.held_out(targets, penalty)[:, :, None]
        calibration = calibrate(scores, beliefs.probabilities) if is_corrected else self.fit_noise(scores).calibration
        weight, bias = probe.linear_map(targets, penalty)
        return Head(
            (calibration.logits(weight[:, :, None]) - calibration.bias).T,
            calibration.logits(bias[None, :, None])[0],
            calibration.logits(scores),
        )

    def predictions(self, beliefs: Beliefs, head_only: bool) -> Tensor:
        """Each row's class by its text alone, from probes that were fitted to the corrected labels of other folds."""
        if head_only:
            return (self.head(beliefs).held_out_logits + self.class_shifts).argmax(1)
        targets = self.probe_targets(beliefs.targets)
        scores = torch.stack([probe.held_out(targets, SMOOTHING_PENALTY) for probe in self.probes], 2)
        return (calibrate(scores, beliefs.probabilities).logits(scores) + self.class_shifts).argmax(1)
