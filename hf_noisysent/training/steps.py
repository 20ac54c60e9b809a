"""The rows of one optimizer step, across accumulated batches and ranks, and their weights."""

from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor

from ..errors import InputError
from ..methods.base import Batch, Scored, Stage


@dataclass
class Part:
    """One forward pass's share of a step."""

    batch: Batch
    weights: Tensor  # (rows, networks); the class weights, and 0 for filler rows
    stage: Stage
    scale: Tensor | float = 1.0
    evidence: Tensor | None = None
    loss: Tensor | None = None
    is_empty: bool = False

    def reweighted(self, factors: Tensor, stage: Stage) -> Part:
        """The rows that still have weight. One stays in any case, since every rank must run a pass."""
        weights = self.weights * factors.view(len(factors), -1)
        chosen = weights.any(1).nonzero()[:, 0]  # the one place where a gated step waits for a GPU
        kept = chosen if len(chosen) else chosen.new_zeros(1)
        inputs = {name: value[kept] for name, value in self.batch.inputs.items()}
        batch = Batch(inputs, *(column[kept] for column in self.batch[1:]))
        return Part(batch, weights[kept], stage, is_empty=not len(chosen))

    def record(self, scored: Scored) -> Tensor:
        """This part's term of the step's loss."""
        loss = (scored.losses.view(len(self.weights), -1) * (self.weights * self.scale)).sum()
        self.evidence, self.loss = scored.evidence, loss.detach()
        return loss


def normalise(parts: list[Part], accelerator: Accelerator) -> bool:
    """Scale the parts so that their losses add up to the step's weighted mean. False if it is empty."""
    total = torch.cat([part.weights for part in parts]).sum(0)
    if accelerator.num_processes > 1:
        total = accelerator.reduce(total, "sum")
    # Gradients are averaged over ranks, so each rank's loss is scaled up to match.
    scale = torch.where(total > 0, accelerator.num_processes / total, 0)
    for part in parts:
        part.scale = scale
    return bool(total.any()) if accelerator.num_processes > 1 else not all(part.is_empty for part in parts)


def across_ranks(pieces: list[Tensor], accelerator: Accelerator) -> Tensor:
    """The step's values, rank after rank. Each rank has the same number of rows."""
    values = torch.cat(pieces)
    return accelerator.gather(values) if accelerator.num_processes > 1 else values


def class_weight_vector(setting: Any, names: list[str], labels: Tensor | None) -> Tensor:
    if setting is None:
        return torch.ones(len(names))
    if setting == "balanced":
        if labels is None:
            raise InputError("Balanced class weights need a training set with a length.")
        counts = torch.bincount(labels, minlength=len(names))
        return len(labels) / (len(names) * counts.clamp(min=1))
    values = [setting.get(name) for name in names] if isinstance(setting, dict) else list(setting)
    are_numbers = all(isinstance(value, int | float) and 0 <= value < float("inf") for value in values)
    if len(setting) != len(names) or not are_numbers or not any(values):
        raise InputError(f"class_weights must be 'balanced', or a weight for each of {', '.join(names)}.")
    return torch.tensor(values, dtype=torch.float32)
