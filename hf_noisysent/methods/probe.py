"""The default for encoders: fine-tuning that a linear probe starts off and keeps on course."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..models.heads import head_modules, input_of, linear_layers
from .base import Batch, Classifier, Method, Scored, Stage, TrainingSet, predict
from .noise_model import MIN_GROUPS, fit_noise_model, labels_are_inherited, posterior, wrong_share
from .probing import FOLDS, fit_probe

logger = logging.getLogger(__name__)

MAX_HEAD_GAIN = 100.0
# The probe's say beside the model's. More holds a good model down to a poor probe; with none, it drifts.
PROBE_SHARE = 0.25
# The given label's own share of the target, so that a confidently wrong model still gets a gradient.
LABEL_SHARE = 0.1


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

    def __init__(self, model: Any, fine_tune: bool | None = None) -> None:
        super().__init__(model)
        if not linear_layers(model):
            raise InputError("The method probe needs a model whose head ends in a linear layer.")
        self.fine_tune = fine_tune
        self.head_dropouts = [layer for layer in head_modules(model) if isinstance(layer, nn.Dropout)]
        self.register_buffer("probe_logits", torch.empty(0))
        self.register_buffer("matrix", torch.eye(self.classes))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *more: Any) -> None:
        self.probe_logits = self.matrix.new_empty(state_dict[f"{prefix}probe_logits"].shape)
        super()._load_from_state_dict(state_dict, prefix, *more)

    @torch.no_grad()
    def begin(self, model: Any, data: TrainingSet) -> None:
        head = linear_layers(model)[-1]
        # The fits need double precision, which not every accelerator has.
        features, targets = data.read(lambda inputs: input_of(head, model, inputs)).cpu(), data.targets.float().cpu()
        has_groups = data.groups is not None and data.groups.max() + 1 >= MIN_GROUPS
        groups = data.groups.cpu() if data.groups is not None and has_groups else torch.arange(len(features))
        folds = [(groups % FOLDS != fold, groups % FOLDS == fold) for fold in range(FOLDS)]
        probe = fit_probe(features, targets, folds, labels_are_inherited(targets.argmax(1), groups))
        scores = probe.held_out[:, :, None]
        noise = fit_noise_model(scores, targets, groups)
        self.probe_logits = noise.logits(scores).to(self.matrix)
        self.matrix.copy_(noise.matrix)
        if head.bias is not None and head.weight.requires_grad:
            self.is_finished = noise.is_inherited if self.fine_tune is None else not self.fine_tune
            weight, bias = probe.weight.T * noise.slopes, probe.bias * noise.slopes + noise.bias
            # Features that barely vary need huge weights, which one optimizer step would ruin.
            shrink = 1.0 if self.is_finished else min(MAX_HEAD_GAIN / float(weight.abs().sum(1).max() + 1e-9), 1.0)
            head.weight.copy_(weight * shrink)
            head.bias.copy_(bias * shrink)
        wrong = wrong_share(noise, scores, targets)
        plan = "The probe is the finished model." if self.is_finished else "Fine-tuning starts from it."
        logger.info(f"The probe doubts about {wrong:.0%} of the labels. {plan}")

    def forward(self, model: Classifier, batch: Batch, stage: Stage) -> Scored:
        for layer in self.head_dropouts:
            layer.eval()  # the probe's weights would turn it into far more noise than a new head's do
        return super().forward(model, batch, stage)

    def score(self, model: Classifier, batch: Batch) -> Scored:
        log_probs = predict(model, batch.inputs)
        given = batch.targets.to(log_probs)
        with torch.autocast(given.device.type, enabled=False):
            likely = posterior(log_probs.detach().lerp(self.probe_logits[batch.rows], PROBE_SHARE), given, self.matrix)
        return Scored(self.loss(torch.where(batch.trusted[:, None], given, likely.lerp(given, LABEL_SHARE)), log_probs))
