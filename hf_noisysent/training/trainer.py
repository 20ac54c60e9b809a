"""`Trainer`, for labels that may be wrong."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cached_property
from itertools import islice
from typing import Any

import torch
from datasets import ClassLabel
from torch import Tensor, nn
from torch.utils.data import DataLoader, SequentialSampler
from transformers import TrainingArguments
from transformers.trainer_utils import TrainOutput

from ..errors import InputError
from ..evidence.label_evidence import LabelEvidence
from ..evidence.labels import check_labels
from ..methods import build_method
from ..methods.base import Batch, Method, Scored, Stage
from ..methods.losses import distributions, smoothed_kl_loss
from ..models.encoder.shortcuts import shortcuts
from ..models.hardware import release_free_memory
from ..models.heads import check_single_label
from ..models.loading import family_of
from ..review.audit import Audit
from ..review.findings import lesson_note
from .arguments import NoisyLabelArguments, as_noisy_label_arguments
from .auditing import audit_training_rows
from .batching import FILLER, StepSampler, TrainingRows, batch_loader, is_streamed, training_rows
from .checkpoints import InterruptCallback, checkpoint_to_resume
from .devices import without_hub_kernels
from .method_state import MethodState
from .model_card import RunRecord
from .selection import GatedSelectionCallback
from .stages import StagesCallback
from .steps import Part, class_weight_vector, normalise
from .storage import StoringTrainer
from .training_set import WholeTrainingSet

logger = logging.getLogger(__name__)

MAX_DEFAULT_WARMUP_EPOCHS = 5
# Beside a step of this many operations, it costs little to give memory back and take it again.
LONG_STEP = 2e12


class Learner(nn.Module):
    """A model and a method's own layers in one forward pass, as distributed training needs."""

    def __init__(self, model: nn.Module, method: Method) -> None:
        super().__init__()
        self.model, self.method = model, method

    def forward(self, batch: Batch, stage: Stage) -> Scored:
        return self.method(self.model, batch, stage)


class NoisyLabelTrainer(StoringTrainer):
    """A drop-in `Trainer` for single-label classifiers, which trains with `args.method`.

    Besides tokens and `label`, the training set may have the columns `soft_label` (a probability for each class),
    `trusted` (rows that a person has checked, which then correct the others), `given_label` (what such a row was
    labelled before), `group` (rows from one source) and `inherited` (whether the labels describe the groups).
    """

    args: NoisyLabelArguments
    loss_is_scaled_for_ga = True

    def __init__(self, model: Any = None, args: TrainingArguments | None = None, *more: Any, **named: Any) -> None:
        self.rows: TrainingRows | None = None
        self.sampler: StepSampler | None = None
        self.checkpoint: str | None = None
        # What probes made of the labels before the model trained on them, if anything asked.
        self.evidence: LabelEvidence | None = None
        self.step_parts: list[Part] = []
        self.record, self.has_stepped = RunRecord(), False
        super().__init__(model, as_noisy_label_arguments(args), *more, **named)
        if self.compute_loss_func is not None:
            raise InputError("The method computes the loss, so compute_loss_func cannot be used.")
        with torch.random.fork_rng(devices=[]):
            self.attach_method()  # now, so that bad settings are refused at once
        self.gate = self.pop_callback(GatedSelectionCallback) or GatedSelectionCallback()
        self.gate.trainer = self
        self.interrupt = InterruptCallback(self.accelerator)
        # First, so that other callbacks start when the labels are ready, and see both of a batch's steps.
        self.callback_handler.callbacks[:0] = [StagesCallback(self), self.gate]
        self.add_callback(self.interrupt)

    @property
    def is_sharded(self) -> bool:
        return bool(self.is_fsdp_enabled or self.is_deepspeed_enabled)

    def attach_method(self) -> None:
        config, args, family = self.model.config, self.args, family_of(self.model)
        check_single_label(config, "The trainer's model")
        name_classes(config, self.train_dataset)
        without_hub_kernels(self.model)
        self.method_name = args.method or family.default_method(config, is_streamed(self.train_dataset))
        self.method = build_method(self.method_name, self.model, args.smoothing, args.method_options)
        self.method.to(args.device, torch.float64 if self.model.dtype == torch.float64 else None)
        self.learner = Learner(self.model, self.method) if list(self.method.parameters()) else None
        self.warmup_steps, self.awaits_model = 0, False
        if not self.method.takes_steps and (unused := args.changed_step_settings()):
            raise InputError(f"With fine_tune off there are no steps, so {', '.join(unused)} would have no effect.")
        if self.method.has_idle_layers or not family.is_encoder:
            self.accelerator.ddp_handler.find_unused_parameters = True
        if self.is_sharded and type(self.method) is not Method:
            raise InputError(
                f"The method {self.method_name} needs the whole model on each rank, so it cannot run "
                "under FSDP or DeepSpeed. Launch it with plain data parallelism."
            )

    def train(self, resume_from_checkpoint: Any = None, *more: Any, **named: Any) -> TrainOutput:
        self.checkpoint = None
        if resume_from_checkpoint:
            self.checkpoint = checkpoint_to_resume(resume_from_checkpoint, self.args.output_dir)
        if not self.method.takes_steps:
            return self.train_without_steps()
        # `model_init` makes the model anew, and a search changes the arguments, just before the data loader is made.
        self.awaits_model = self.model_init is not None
        if not self.awaits_model:
            self.attach_method()
        self.rows = training_rows(self)
        if self.checkpoint:  # before its weights replace the model's
            MethodState.load(self.checkpoint).check_resumable_as(self.method_state(), self.checkpoint)
        with self.interrupt.listening():
            return super().train(self.checkpoint, *more, **named)

    def train_without_steps(self) -> TrainOutput:
        start, self.rows, self.checkpoint = time.perf_counter(), training_rows(self), None
        self.prepare_labels()
        metrics = {"train_runtime": round(time.perf_counter() - start, 4)}
        if self.args.eval_strategy != "no":
            metrics |= self.evaluate()
        return TrainOutput(0, math.nan, metrics)

    def audit(self, seed: int = 0) -> Audit:
        """The training rows, ranked by how suspect their label is. Call it before or after `train`.

        The ranking comes from probes on the model as it was before training, since a trained model has learnt
        the wrong labels too. `seed` draws the rows of the spot check.
        """
        return audit_training_rows(self, seed)

    def get_train_dataloader(self) -> DataLoader:
        if self.awaits_model:
            self.attach_method()
        if self.rows is None or self.rows.dataset is not self.train_dataset:
            self.rows = training_rows(self)
        if self.rows is None:
            self.sampler = None
            return super().get_train_dataloader()
        self.sampler = self._get_train_sampler(self.train_dataset)
        return self.accelerator.prepare(batch_loader(self.rows, self.sampler, self._train_batch_size, self.args))

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        """Kept under its stock name, which subclasses override to weigh their rows."""
        if self.rows is None:
            return super()._get_train_sampler(train_dataset)
        args, batch_rows = self.args, self._train_batch_size * self.args.world_size
        return StepSampler(
            self.rows.texts.tokens.lengths,
            args.train_sampling_strategy or ("group_by_length" if family_of(self.model).is_encoder else "random"),
            step_rows=batch_rows * args.gradient_accumulation_steps,
            fill_to=batch_rows if args.world_size > 1 and not args.dataloader_drop_last else 1,
            seed=args.seed if args.data_seed is None else args.data_seed,
        )

    def _get_eval_sampler(self, eval_dataset: Any) -> Any:
        """In order: grouping by length would shuffle the predictions."""
        return None if is_streamed(eval_dataset) else SequentialSampler(eval_dataset)

    def set_initial_training_values(self, args: Any, dataloader: DataLoader) -> Any:
        values = super().set_initial_training_values(args, dataloader)
        self.epoch_steps = epoch_steps = values[1]
        max_steps = values[-1]
        if self.checkpoint:
            self.load_method(self.checkpoint)
        elif type(self.method) is not Method:
            default = min(int(self.method.warmup_share * max_steps), MAX_DEFAULT_WARMUP_EPOCHS * epoch_steps)
            self.warmup_steps = default if args.warmup_epochs is None else math.ceil(args.warmup_epochs * epoch_steps)
        if self.warmup_steps >= max(max_steps, 1):
            raise InputError(
                f"The warm-up ({self.warmup_steps} steps) would take the whole run ({max_steps} steps), so the "
                f"method {self.method_name} would never start. Lower warmup_epochs, or train for longer."
            )
        return values

    def prepare_labels(self) -> None:
        """Before the first step, checked rows correct the others, and a method with no warm-up begins."""
        if self.rows is not None and not self.checkpoint:
            self.weigh_classes(self.rows.label_ids.clamp(min=0))  # to refuse bad weights before the long part
            data = self.whole_training_set(self.rows)
            if self.args.learn_from_checked and 0 < self.rows.labels.trusted.sum() < len(self.rows):
                if self.is_sharded:
                    raise InputError("Under FSDP or DeepSpeed, trusted rows need learn_from_checked=False.")
                self.rows.targets = data.evidence().beliefs.targets
                logger.info(lesson_note(data.evidence()))
            if self.method.needs_training_set and not self.warmup_steps:
                self.method.begin(self.model, data)
            self.evidence = self.evidence if self.has_stepped else data.gathered
        self.weigh_classes(None if self.rows is None else self.rows.label_ids)
        self.has_stepped = self.method.takes_steps

    def weigh_classes(self, labels: Tensor | None) -> None:
        weights = class_weight_vector(self.args.class_weights, self.label_names_in_order, labels)
        self.class_weights = weights.to(self.args.device)

    def whole_training_set(self, rows: TrainingRows) -> WholeTrainingSet:
        return WholeTrainingSet(rows, self.model, self.accelerator, self.args.disable_tqdm)

    @property
    def is_warming_up(self) -> bool:
        return bool(self.state.global_step < self.warmup_steps)

    def _wrap_model(self, model: nn.Module, training: bool = True, dataloader: Any = None) -> nn.Module:
        if training and self.learner is not None:
            return self.accelerator.prepare_model(self.learner)
        return super()._wrap_model(model, training, dataloader)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        optimizer = super().create_optimizer(self.learner or model)
        known = {weight for group in optimizer.param_groups for weight in group["params"]}
        if missing := [weight for weight in self.method.parameters() if weight.requires_grad and weight not in known]:
            optimizer.param_groups[0]["params"].extend(missing)  # the user's optimizer knows only their model
        return optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        is_new = self.lr_scheduler is None
        scheduler = super().create_scheduler(num_training_steps, optimizer)
        decay, period = self.args.lr_decay, self.args.lr_decay_steps
        if is_new and decay != 1:
            if not isinstance(scheduler, torch.optim.lr_scheduler.LambdaLR):
                raise InputError(f"lr_decay cannot be used with the schedule {self.args.lr_scheduler_type.value}.")
            scheduler.lr_lambdas = [decayed(factor, decay, period) for factor in scheduler.lr_lambdas]
        return scheduler

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        """With no count of items: steps are weighted in `plan_step`."""
        self.step_inputs, self.step_parts = list(islice(epoch_iterator, num_batches)), []
        if device.type == "cpu" and sum(map(self.floating_point_ops, self.step_inputs)) > LONG_STEP:
            release_free_memory()
        return self.step_inputs, None

    def plan_step(self) -> None:
        """Runs at a step's first pass: on resume, the random state is not restored before then."""
        if 0 < self.state.global_step == self.warmup_steps and self.method.needs_training_set and self.rows:
            self.method.begin(self.model, self.whole_training_set(self.rows))
        self.step_parts = self.gate.before_step([self.part_of(inputs) for inputs in self.step_inputs])
        normalise(self.step_parts, self.accelerator)
        self.waiting_parts = iter(self.step_parts)

    def part_of(self, inputs: Any) -> Part:
        inputs = dict(self._prepare_inputs(inputs))
        given = inputs.pop("labels")
        rows, trusted = inputs.pop("row", None), inputs.pop("trusted", None)
        if rows is None:
            check_labels(given, self.method.classes)
            rows = torch.arange(len(given), device=given.device)
            trusted = torch.zeros_like(rows, dtype=torch.bool)
        targets = distributions(given, self.method.classes)
        weights = (targets * self.class_weights).sum(1) * (rows != FILLER)
        batch = Batch(inputs, targets.argmax(1), targets, rows, trusted)
        return Part(batch, weights[:, None], "warmup" if self.is_warming_up else "main")

    def loss_of(self, model: nn.Module, part: Part) -> Tensor:
        if self.learner is not None:
            return part.record(model(part.batch, part.stage))
        return part.record(self.method(model, part.batch, part.stage))

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        if not self.step_parts:
            self.plan_step()
        with nullcontext() if self.args.torch_compile else shortcuts(self.model):
            return super().training_step(model, {**inputs, "part": next(self.waiting_parts)})

    def compute_loss(
        self, model: nn.Module, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """In training, the method's loss. Otherwise cross-entropy, which runs can be compared by."""
        if "part" in inputs:
            return self.loss_of(model, inputs["part"])
        outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
        # Hub test splits mark withheld labels with -1; they can still be predicted.
        labels = inputs["labels"].squeeze(-1) if inputs["labels"].ndim == 2 else inputs["labels"]
        known = labels != -1 if labels.ndim == 1 else slice(None)
        loss = smoothed_kl_loss(outputs.logits[known], labels[known])
        return (loss, outputs) if return_outputs else loss

    def prediction_step(self, *more: Any, **named: Any) -> Any:
        loss, logits, labels = super().prediction_step(*more, **named)
        return loss, logits[0] if isinstance(logits, tuple) else logits, labels

    def evaluate(self, *more: Any, **named: Any) -> dict[str, float]:
        # Starting a data loader draws a random number, which would change the rest of training.
        with torch.random.fork_rng(devices=[]):
            return super().evaluate(*more, **named)

    def _determine_best_metric(self, metrics: Any, trial: Any) -> bool:
        """A warm-up checkpoint is never the best, so early stopping cannot skip the method."""
        return self.state.global_step > self.warmup_steps and super()._determine_best_metric(metrics, trial)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs or "train_loss" in logs:
            logs.update(self.gate.drain_metrics())
        super().log(logs, start_time)

    @cached_property
    def operations_per_token(self) -> int:
        return int(6 * self.model.num_parameters(exclude_embeddings=True))

    def floating_point_ops(self, inputs: Any) -> int:
        return self.operations_per_token * inputs["input_ids"].numel() if "input_ids" in inputs else 0


def decayed(schedule: Callable[[int], float], decay: float, period: int) -> Callable[[int], float]:
    return lambda step: schedule(step) * decay ** (step // period)


def name_classes(config: Any, dataset: Any) -> None:
    """A model that knows its classes only as LABEL_0 and so on takes the names of the data's `ClassLabel`."""
    features = getattr(dataset, "features", None) or {}
    label = features.get("label") or features.get("labels") if isinstance(features, dict) else None
    is_unnamed = all(name == f"LABEL_{place}" for place, name in config.id2label.items())
    if is_unnamed and isinstance(label, ClassLabel) and label.num_classes == config.num_labels:
        config.id2label = dict(enumerate(label.names))
        config.label2id = {name: place for place, name in config.id2label.items()}
