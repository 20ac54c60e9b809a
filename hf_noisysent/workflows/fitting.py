"""Sets up the trainer for one run, and decides whether it takes steps."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from scipy.special import softmax
from transformers import EvalPrediction, set_seed

from ..data.rows import UNLABELLED, are_inherited, column_values, label_ids, with_column
from ..errors import InputError
from ..metrics.scores import score_predictions
from ..models.classifier import TextClassifier
from ..models.coverage import sample_step
from ..models.encoder.prompt import prompt_of
from ..models.loading import load_chosen_model
from ..models.options import ModelOptions
from ..models.tokens import tokenize
from ..settings import refuse_unknown, take_options
from ..training.arguments import NoisyLabelArguments, step_settings, stops_at_probe
from ..training.progress import show_progress
from ..training.trainer import NoisyLabelTrainer
from .options import DataOptions, PlanOptions
from .preparation import RunData

DEFAULT_SEED: int = NoisyLabelArguments.seed


@dataclass
class Job:
    """A run's settings, sorted by what they are for. `training` has only those that the user gave."""

    data: DataOptions
    model: ModelOptions
    training: dict[str, Any]
    plan: PlanOptions = field(default_factory=lambda: PlanOptions(all_rows=True))

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Job:
        rest = dict(options)
        job = cls(take_options(DataOptions, rest), take_options(ModelOptions, rest), rest)
        refuse_unknown(set(rest) - {entry.name for entry in fields(NoisyLabelArguments)})
        try:
            job.arguments(job.checkpoint_defaults())
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error
        return job

    @property
    def seed(self) -> int:
        return int(self.training.get("seed", DEFAULT_SEED))

    @property
    def chooses_checkpoint(self) -> bool:
        """Held-out noisy labels would favour a model that fits the noise, so they do not choose."""
        is_named = self.data.validation_data is not None or self.data.corpus_validation
        return bool(self.training.get("load_best_model_at_end", is_named))

    def checkpoint_defaults(self) -> dict[str, Any]:
        strategy = self.training.get("eval_strategy", "epoch")
        if not self.chooses_checkpoint or "no" in (strategy, self.training.get("save_strategy")):
            return {}
        return {
            "eval_strategy": strategy,
            "save_strategy": strategy,
            "save_steps": self.training.get("eval_steps", 500),
            "metric_for_best_model": "accuracy",
            "load_best_model_at_end": True,
        }

    def arguments(self, defaults: dict[str, Any]) -> NoisyLabelArguments:
        return NoisyLabelArguments(**defaults | self.training)


def planned_settings(job: Job, data: RunData, model: Any) -> dict[str, Any]:
    """The user's settings, with those that the plan implies.

    With inherited labels, a prompted encoder stops at the probe: their errors follow the topic, and fine-tuning
    gains nothing. Any setting for the steps is taken as a wish to fine-tune all the same.
    """
    settings, asked = {"disable_tqdm": False} | job.training, step_settings(job.training | vars(job.model))
    options = job.arguments(job.checkpoint_defaults()).method_options
    is_open = settings.get("method") in (None, "probe") and options.get("fine_tune") is None
    if is_open and not asked and prompt_of(model) and are_inherited(data.train):
        settings |= {"method_kwargs": options | {"fine_tune": False}}
    elif options.get("fine_tune") is False and asked:
        raise InputError(f"With fine_tune off there are no steps, so {', '.join(asked)} would have no effect.")
    return settings if stops_at_probe(settings.get("method_kwargs")) else job.checkpoint_defaults() | settings


def tokenized(dataset: Dataset, tokenizer: Any) -> Dataset:
    ids = tokenize(tokenizer, column_values(dataset, "text"), tokenizer.model_max_length)
    return with_column(dataset, "input_ids", ids)


def load_for(job: Job, data: RunData) -> tuple[Any, Any]:
    set_seed(job.seed)
    model, tokenizer = load_chosen_model(job.model, data.label_names, column_values(data.train, "text"))
    if data.columns:
        model.config.data_columns = data.columns
    return model, tokenizer


def build_trainer(job: Job, data: RunData, loaded: tuple[Any, Any] | None = None) -> NoisyLabelTrainer:
    model, tokenizer = loaded or load_for(job, data)

    def compute_metrics(result: EvalPrediction) -> dict[str, float]:
        scores = score_predictions(softmax(result.predictions, axis=1), np.asarray(result.label_ids), data.label_names)
        return {name: scores[name] for name in ("accuracy", "macro_f1")}

    rows, validation = tokenized(data.train, tokenizer), data.evaluation.get("validation")
    try:
        trainer = NoisyLabelTrainer(
            model,
            NoisyLabelArguments.tuned(model, rows, **planned_settings(job, data, model)),
            train_dataset=rows,
            eval_dataset=validation and tokenized(validation, tokenizer).select_columns(["input_ids", "label"]),
            processing_class=tokenizer,
            compute_metrics=compute_metrics,
        )
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from error
    if trainer.is_sharded:
        raise InputError(
            "The commands need the whole model on each rank. For FSDP or DeepSpeed, write a Trainer script."
        )
    show_progress(trainer)
    return trainer


def check_settings(job: Job, data: RunData, loaded: tuple[Any, Any] | None = None) -> None:
    """Builds a trainer for a few of the rows, so that a bad setting or Hub token is refused before any long work."""
    rows = np.flatnonzero(label_ids(data.train) != UNLABELLED)
    trainer = build_trainer(job, data.with_rows(rows[:: sample_step(len(rows))]), loaded or load_for(job, data))
    trainer.weigh_classes(torch.arange(len(data.label_names)))


def train_in_scratch(trainer: NoisyLabelTrainer) -> None:
    """Its folder is about to be deleted, so Ctrl-C stops it at once and promises no checkpoint."""
    trainer.remove_callback(trainer.interrupt)
    trainer.train()


def trained_classifier(trainer: NoisyLabelTrainer) -> TextClassifier:
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    return TextClassifier(model, trainer.processing_class)
