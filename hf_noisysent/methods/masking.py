"""Masking: Han et al., "Masking: A New Perspective of Noisy Supervision", NeurIPS 2018."""

from typing import Any

import torch
from torch import Tensor

from .adaptation import Adaptation
from .base import Batch, Classifier, Scored, TrainingSet
from .matrices import square_matrix

# The tempered sigmoid that reads a matrix's structure: which entries are above 0.05.
THRESHOLD, TEMPERATURE = 0.05, 0.005


class Masking(Adaptation):
    """A learnt noise matrix, held to a prior on which flips can happen.

    The paper trains a critic to estimate the distance between the matrix's structure and the
    prior. With one matrix and one prior that distance can be computed, so it is.

    Args:
        structure: 1 where class i can get label j, and 0 where it cannot. By default, only
            neighbouring classes are confused, as with ratings.
        strength: The weight of the distance in the loss.
    """

    structure: Tensor

    def __init__(self, model: Any, structure: Any = None, strength: float = 1.0) -> None:
        super().__init__(model)
        if structure is None:
            structure = torch.ones(self.classes, self.classes).tril(1).triu(-1)
        self.register_buffer("structure", square_matrix(structure, self.classes, "structure"))
        self.strength = strength

    @torch.no_grad()
    def begin(self, model: Any, data: TrainingSet) -> None:
        super().begin(model, data)
        # The sigmoid is flat far from its threshold, so forbidden flips start below it.
        self.matrix_logits.add_((self.structure + 1e-3).log())

    def score(self, model: Classifier, batch: Batch) -> Scored:
        found = torch.sigmoid((self.matrix_logits.softmax(1) - THRESHOLD) / TEMPERATURE)
        distance = (found - self.structure).abs().mean()
        return Scored(super().score(model, batch).losses + self.strength * distance)
