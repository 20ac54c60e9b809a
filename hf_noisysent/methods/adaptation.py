"""Adaptation: Goldberger and Ben-Reuven, "Training Deep Neural-Networks Using a Noise Adaptation
Layer", ICLR 2017.
"""

from typing import Any

import torch
from torch import nn

from .base import Batch, Classifier, Method, Scored, TrainingSet, predict
from .losses import through_noise
from .matrices import confusion_matrix, training_probabilities


class Adaptation(Method):
    """The paper's simple model: one learnt noise matrix, started from the warm-up's confusions."""

    warmup_share = 0.4
    has_idle_layers = True
    needs_training_set = True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.matrix_logits = nn.Parameter(torch.zeros(self.classes, self.classes))

    @torch.no_grad()
    def begin(self, model: Any, data: TrainingSet) -> None:
        confusions = confusion_matrix(training_probabilities(model, data), data.labels)
        self.matrix_logits.copy_((confusions + 1e-6).log())

    def score(self, model: Classifier, batch: Batch) -> Scored:
        noisy = through_noise(predict(model, batch.inputs), self.matrix_logits.log_softmax(1))
        return Scored(self.loss(batch.targets, noisy))
