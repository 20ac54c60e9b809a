"""Backward correction: Patrini et al., "Making Deep Neural Networks Robust to Label Noise", CVPR 2017."""

from typing import Any

import torch

from ..errors import InputError
from .base import Batch, Classifier, Scored, TrainingSet, predict
from .losses import smooth
from .matrices import LossCorrection

MAX_CONDITION = 20


class Backward(LossCorrection):
    """Weighs the losses of all classes by the inverse noise matrix. The loss can be negative.

    Args:
        matrix: The noise matrix. By default it is estimated when the warm-up ends.
    """

    def __init__(self, model: Any, matrix: Any = None) -> None:
        super().__init__(model, matrix)
        if torch.linalg.matrix_rank(self.matrix) < self.classes:
            raise InputError("Backward correction needs a noise matrix that can be inverted.")

    def begin(self, model: Any, data: TrainingSet) -> None:
        super().begin(model, data)
        # A model that has learnt little gives nearly equal rows, whose inverse explodes.
        while torch.linalg.cond(self.matrix) > MAX_CONDITION:
            self.matrix.lerp_(torch.eye(self.classes).to(self.matrix), 0.1)

    def score(self, model: Classifier, batch: Batch) -> Scored:
        log_probs = predict(model, batch.inputs)
        targets = smooth(batch.targets.to(log_probs), self.smoothing)
        corrected = torch.linalg.solve(self.matrix.to(targets), targets, left=False)
        return Scored((torch.xlogy(targets, targets) - corrected * log_probs).sum(1))
