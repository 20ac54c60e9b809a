"""The default for encoders: fine-tuning that a linear probe starts off and keeps on course."""

import logging
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..models.heads import head_modules, linear_layers
from ..models.views import read_views, view_count
from .base import Batch, Classifier, Method, Scored, Stage, TrainingSet, predict
from .noise_model import MIN_GROUPS, NoiseModel, fit_noise_model, label_sources, posterior, wrong_share
from .ridge import FOLDS, Probe, fit_probe

logger = logging.getLogger(__name__)

MAX_HEAD_GAIN = 100.0
# The probe's say beside the model's. More holds a good model down to a poor probe; with none, it drifts.
PROBE_SHARE = 0.25
# The given label's own share of the target, so that a confidently wrong model still gets a gradient.
LABEL_SHARE = 0.1
# The share of the probe's own probabilities, which keeps the model from growing surer than it is right.
DOUBT_SHARE = 0.15


class ProbeGuided(Method):
    """Starts the head from a ridge probe, which wrong labels barely move, and then fine-tunes.

    The held-out scores of probes on several layers show how labels flip. Each row is then trained towards its
    likely class, given its label, the probe and the model so far. With clean labels that is
    the label itself, softened a little by the probe.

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
        # The fits need double precision, which not every accelerator has.
        targets, groups = data.targets.float().cpu(), None if data.groups is None else data.groups.cpu()
        sources = label_sources(targets.argmax(1), groups)
        head = linear_layers(model)[-1]
        can_set_head = head.bias is not None and head.weight.requires_grad
        self.is_finished = can_set_head and (sources is not None if self.fine_tune is None else not self.fine_tune)
        views = data.read(partial(read_views, model, count=1 if self.is_finished else view_count(*targets.shape))).cpu()
        if groups is None or groups.max() + 1 < MIN_GROUPS:
            groups = torch.arange(len(targets))
        folds = [(groups % FOLDS != fold, groups % FOLDS == fold) for fold in range(FOLDS)]
        probes = [fit_probe(view, targets, folds, sources is not None) for view in views.unbind(1)]
        scores = torch.stack([probe.held_out for probe in probes], 2)
        noise = fit_noise_model(scores, targets, sources)
        self.probe_logits = noise.logits(scores).to(self.matrix)
        self.matrix.copy_(noise.matrix)
        if can_set_head:
            calibration = noise if len(probes) == 1 else fit_noise_model(scores[:, :, :1], targets, sources)
            self.set_head(head, probes[0], calibration)
        plan = "The probe is the finished model." if self.is_finished else "Fine-tuning starts from it."
        logger.info(f"The probe doubts about {wrong_share(noise, scores, targets):.0%} of the labels. {plan}")

    def set_head(self, head: nn.Linear, probe: Probe, calibration: NoiseModel) -> None:
        weight = (probe.weight * calibration.slopes @ calibration.mixing).T
        # Features that barely vary need huge weights, which one optimizer step would ruin.
        shrink = 1.0 if self.is_finished else min(MAX_HEAD_GAIN / float(weight.abs().sum(1).max() + 1e-9), 1.0)
        head.weight.copy_(weight * shrink)
        head.bias.copy_(calibration.logits(probe.bias[:, None]) * shrink)

    def forward(self, model: Classifier, batch: Batch, stage: Stage) -> Scored:
        for layer in self.head_dropouts:
            layer.eval()  # the probe's weights would turn it into far more noise than a new head's do
        return super().forward(model, batch, stage)

    def score(self, model: Classifier, batch: Batch) -> Scored:
        log_probs = predict(model, batch.inputs)
        given, probe = batch.targets.to(log_probs), self.probe_logits[batch.rows]
        with torch.autocast(given.device.type, enabled=False):
            likely = posterior(log_probs.detach().lerp(probe, PROBE_SHARE), given, self.matrix)
        targets = likely.lerp(given, LABEL_SHARE).lerp(probe.softmax(1), DOUBT_SHARE)
        return Scored(self.loss(torch.where(batch.trusted[:, None], given, targets), log_probs))
