"""The callback that lets a method choose the rows of a step, and takes NetAb's second step."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..errors import InputError
from ..methods.classwise import sum_by_class
from ..models.heads import evaluating
from .batching import FILLER
from .steps import Part, across_ranks, normalise


class GatedSelectionCallback(TrainerCallback):
    """Applies a method's gate to each optimizer step. `NoisyLabelTrainer` adds one by itself.

    The gate sees the whole step, across accumulated batches and ranks, so its choice does not
    depend on how the step is split. It logs `kept_share`, `kept_share/<class>` and, where a
    second step is taken, `noisy_loss` and `clean_loss`.
    """

    def __init__(self) -> None:
        self.trainer: Any = None
        self.sums: dict[str, Any] = defaultdict(int)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.trainer is None:
            raise InputError("GatedSelectionCallback works only with NoisyLabelTrainer.")
        self.sums.clear()

    def before_step(self, parts: list[Part]) -> list[Part]:
        """The parts of the first step, less the rows that the method leaves out of it."""
        if self.trainer.method.selects != "before" or self.trainer.is_warming_up:
            return parts
        return [part.reweighted(factors, "main") for part, factors in zip(parts, self.select(parts), strict=True)]

    def on_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        trainer = self.trainer
        if trainer.method.selects != "after" or trainer.is_warming_up:
            return
        first = trainer.step_parts
        parts = [part.reweighted(factors, "selected") for part, factors in zip(first, self.select(first), strict=True)]
        self.sums["steps"] += 1
        self.sums["noisy_loss"] += sum(part.loss for part in first)
        if not normalise(parts, trainer.accelerator):
            return
        model = trainer.model_wrapped
        trainer.optimizer.zero_grad()
        for part in parts:
            with nullcontext() if part is parts[-1] else trainer.accelerator.no_sync(model):
                trainer.accelerator.backward(trainer.loss_of(model, part))
        if args.max_grad_norm > 0:
            trainer.accelerator.clip_grad_norm_(model.parameters(), args.max_grad_norm)
        trainer.optimizer.step()
        self.sums["second_steps"] += 1
        self.sums["clean_loss"] += sum(part.loss for part in parts)

    def select(self, parts: list[Part]) -> tuple[Tensor, ...]:
        """For each part, the factor by which the method scales each row's weight."""
        trainer, accelerator = self.trainer, self.trainer.accelerator
        evidence = [part.evidence for part in parts if part.evidence is not None]
        if not evidence:
            with evaluating(trainer.model, trainer.method), accelerator.autocast():
                evidence = [trainer.method.evidence(trainer.model, part.batch) for part in parts]
        rows = across_ranks([part.batch.rows for part in parts], accelerator)
        fillers = int((rows == FILLER).sum()) if accelerator.num_processes > 1 else 0
        # In row order, so that ties break the same way on any number of ranks.
        real = rows.argsort(stable=True)[fillers:]
        labels = across_ranks([part.batch.labels for part in parts], accelerator)[real]
        progress = trainer.state.global_step / trainer.state.max_steps
        chosen = trainer.method.select(across_ranks(evidence, accelerator)[real], labels, progress)
        chosen = chosen.view(len(real), -1)
        trusted = across_ranks([part.batch.trusted.to(chosen) for part in parts], accelerator)
        chosen = torch.maximum(chosen, trusted[real, None])
        classes = trainer.method.classes
        self.sums["seen"] += sum_by_class(torch.ones_like(labels), labels, classes)
        self.sums["kept"] += sum_by_class((chosen[:, 0] > 0).long(), labels, classes)
        factors = chosen.new_zeros(len(rows), chosen.shape[1]).index_copy_(0, real, chosen)
        own = factors.chunk(accelerator.num_processes)[accelerator.process_index]
        return own.split([len(part.weights) for part in parts])

    def drain_metrics(self) -> dict[str, float]:
        """The averages since the last call."""
        sums, self.sums = self.sums, defaultdict(int)
        if "seen" not in sums:
            return {}
        metrics = {"kept_share": float(sums["kept"].sum() / sums["seen"].sum())}
        for label, name in self.trainer.model.config.id2label.items():
            if sums["seen"][label]:
                metrics[f"kept_share/{name}"] = float(sums["kept"][label] / sums["seen"][label])
        for name, count in (("noisy_loss", "steps"), ("clean_loss", "second_steps")):
            if sums[count]:
                metrics[name] = float(self.trainer.accelerator.reduce(sums[name], "mean")) / sums[count]
        return metrics
