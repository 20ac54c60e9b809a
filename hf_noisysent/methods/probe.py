"""The default for encoders: fine-tuning that a linear probe starts off and keeps on course."""

import logging
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..models.heads import input_of, linear_layers
from .base import Batch, Classifier, Method, Scored, TrainingSet, predict
from .noise_model import MIN_GROUPS, fit_noise_model, labels_are_inherited, posterior
from .probing import FOLDS, fit_probe

logger = logging.getLogger(__name__)


class ProbeGuided(Method):
    """Starts the head from a ridge probe, which wrong labels barely move, and then fine-tunes.

    The probe's held-out scores show how labels flip. Each row is then trained towards its
    likely class, given its label, the probe and the model so far. With clean labels that is
    the label itself, so this becomes plain fine-tuning from a good start.

    Args:
        fine_tune: Whether to go on after the probe. By default it does, unless the labels are
            inherited from groups: their errors follow the topic, which fine-tuning would learn.
    """

    needs_training_set = True
    probe_logits: Tensor
    matrix: Tensor

    def __init__(self, model: Any, fine_tune: bool | None = None, anchor: float = 0.5) -> None:
        super().__init__(model)
        if not linear_layers(model):
            raise InputError("The method probe needs a model whose head ends in a linear layer.")
        self.fine_tune, self.anchor = fine_tune, anchor
        self.register_buffer("probe_logits", torch.empty(0))
        self.register_buffer("matrix", torch.eye(self.classes))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *more: Any) -> None:
        self.probe_logits = self.matrix.new_empty(state_dict[f"{prefix}probe_logits"].shape)
        super()._load_from_state_dict(state_dict, prefix, *more)

    @torch.no_grad()
    def begin(self, model: Any, data: TrainingSet) -> None:
        head = linear_layers(model)[-1]
        features = data.read(lambda inputs: input_of(head, model, inputs))
        groups = data.groups
        if groups is None or groups.max() + 1 < MIN_GROUPS:
            groups = torch.arange(len(features), device=features.device)
        targets = data.targets.float()
        probe = fit_probe(
            features, targets, [(groups % FOLDS != fold, groups % FOLDS == fold) for fold in range(FOLDS)]
        )
        scores = probe.held_out[:, :, None]
        is_inherited = labels_are_inherited(data.labels, groups)
        noise = fit_noise_model(scores, targets, groups)
        if head.bias is not None:
            head.weight.copy_(probe.weight.T * noise.slopes)
            head.bias.copy_(probe.bias * noise.slopes + noise.bias)
        self.probe_logits = noise.logits(scores).to(self.matrix)
        self.matrix.copy_(noise.matrix)
        self.is_finished = head.bias is not None and (is_inherited if self.fine_tune is None else not self.fine_tune)
        wrong = 1 - (posterior(self.probe_logits.float(), targets, noise.matrix) * targets).sum(1).mean()
        plan = "The probe is the finished model." if self.is_finished else "Fine-tuning starts from it."
        logger.info(f"The probe doubts about {wrong:.0%} of the labels. {plan}")

    def score(self, model: Classifier, batch: Batch) -> Scored:
        log_probs = predict(model, batch.inputs)
        given = batch.targets.to(log_probs)
        with torch.autocast(given.device.type, enabled=False):
            likely = posterior(log_probs.detach().lerp(self.probe_logits[batch.rows], self.anchor), given, self.matrix)
        return Scored(self.loss(torch.where(batch.trusted[:, None], given, likely), log_probs))
