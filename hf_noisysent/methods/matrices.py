"""Noise matrices, where `matrix[i, j]` is the chance that class i has label j."""

from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from .base import Method, TrainingSet, predict

ANCHOR_QUANTILE = 0.97


def square_matrix(values: Any, classes: int, name: str) -> Tensor:
    try:
        matrix = torch.as_tensor(values, dtype=torch.float32).clone()
    except TypeError, ValueError:
        matrix = torch.empty(0)
    if matrix.shape != (classes, classes) or not ((matrix >= 0) & (matrix <= 1)).all():
        raise InputError(f"The {name} must be {classes} x {classes}, with values from 0 to 1.")
    return matrix


def training_probabilities(model: Any, data: TrainingSet) -> Tensor:
    return data.read(lambda inputs: predict(model, inputs).exp())


def anchor_matrix(probabilities: Tensor) -> Tensor:
    """Row i is the prediction for a text that is almost surely of class i (Patrini et al.)."""
    rank = int(ANCHOR_QUANTILE * (len(probabilities) - 1)) + 1
    return probabilities[probabilities.kthvalue(rank, dim=0).indices]


def confusion_matrix(probabilities: Tensor, labels: Tensor) -> Tensor:
    """How the rows predicted as each class are labelled. A class never predicted keeps its label."""
    classes = probabilities.shape[1]
    counts = torch.bincount(probabilities.argmax(1) * classes + labels, minlength=classes**2).view(classes, -1)
    counts = counts + torch.eye(classes, device=counts.device) * (counts.sum(1) == 0)
    return counts / counts.sum(1, keepdim=True)


class LossCorrection(Method):
    """A method with a fixed matrix: given, or estimated from the warmed-up model."""

    matrix: Tensor

    def __init__(self, model: Any, matrix: Any = None) -> None:
        super().__init__(model)
        self.needs_training_set = matrix is None
        self.warmup_share = 0.4 if matrix is None else 0.0
        given = torch.eye(self.classes) if matrix is None else square_matrix(matrix, self.classes, "noise matrix")
        if not torch.allclose(given.sum(1), torch.tensor(1.0), atol=1e-3):
            raise InputError("Each row of the noise matrix must sum to 1.")
        self.register_buffer("matrix", given)

    def begin(self, model: Any, data: TrainingSet) -> None:
        self.matrix.copy_(anchor_matrix(training_probabilities(model, data)))
