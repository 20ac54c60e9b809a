"""The plan for a run of `train`: its encoder, its rows and its epochs, and the lines that announce it."""

import logging
from dataclasses import replace

import numpy as np
import torch

from ..data.rows import UNLABELLED, are_inherited, class_counts, column_values, label_ids, trusted_mask
from ..data.splits import stratified_subset
from ..errors import InputError
from ..evidence.label_evidence import LabelEvidence
from ..features.reading import Texts
from ..methods.losses import distributions
from ..models.coverage import sample_step
from ..models.encoder.choice import with_chosen_encoder
from ..models.encoder.cost import expected_minutes
from ..models.encoder.prompt import prompt_of
from ..models.hardware import is_launched
from ..models.heads import linear_layers
from ..models.loading import family_of
from ..models.options import AUTO, ModelOptions
from ..reports.summary import describe_labels
from ..training.arguments import step_settings, stops_at_probe
from ..training.trainer import NoisyLabelTrainer
from ..training.training_set import HALF_PRECISIONS
from .fitting import Job, build_trainer, check_settings, load_for, planned_settings
from .preparation import RunData
from .row_budget import TUNING_TOKENS, RowBudget

logger = logging.getLogger(__name__)

STUDENT = "textcnn"
MIN_HELD_OUT_ROWS = 500
# These only fit a step into memory.
BATCH_SETTINGS = ("per_device_train_batch_size", "gradient_accumulation_steps")


def with_chosen_models(job: Job, data: RunData) -> Job:
    """The preset `fast` makes the encoder a CNN's teacher."""
    model, names, texts = job.model, data.label_names, column_values(data.train, "text")
    if job.plan.preset != "fast":
        return replace(job, model=with_chosen_encoder(model, names, texts, job.plan.preset))
    is_encoder = family_of(model.model).is_encoder
    if job.training.get("method_kwargs") and not job.training.get("method"):
        raise InputError("With --preset fast, --method-kwargs are for the CNN, so they need a --method.")
    if job.data.teacher and is_encoder and model.model != AUTO:
        raise InputError("With --preset fast, --model names the teacher, so it cannot be used with --teacher.")
    teacher = ModelOptions(model=job.data.teacher or (model.model if is_encoder else AUTO), prompt=model.prompt)
    options = replace(job.data, teacher=with_chosen_encoder(teacher, names, texts).model)
    return replace(job, data=options, model=replace(model, model=STUDENT if is_encoder else model.model))


def warn_of_unused_options(job: Job) -> None:
    model, is_encoder = job.model, family_of(job.model.model).is_encoder
    if is_encoder and model.vectors:
        logger.warning("--vectors is not used, since it is for a new CNN, such as --model netab.")
    if not is_encoder and model.trained_layers is not None:
        logger.warning(f"--trained-layers is not used, since it is for an encoder and {model.model} is a CNN.")
    if not is_encoder and model.prompt not in (None, "none") and not job.data.teacher:
        logger.warning(f"--prompt is not used, since it is for an encoder and {model.model} is a CNN.")


def may_leave_out_rows(job: Job) -> bool:
    """A setting for the steps or another method asks for the run as the user gave it."""
    asked = [name for name in step_settings(job.training | vars(job.model)) if name not in BATCH_SETTINGS]
    is_open = job.training.get("method") in (None, "probe") and not asked
    return is_open and not (job.plan.all_rows or job.data.subset or is_launched())


def planned_trainer(job: Job, data: RunData) -> tuple[NoisyLabelTrainer, RunData]:
    """The trainer, and the rows that it has."""
    model, tokenizer = load_for(job, data)
    if not (may_leave_out_rows(job) and family_of(model).is_encoder):
        return build_trainer(job, data, (model, tokenizer)), data
    check_settings(job, data, (model, tokenizer))
    fine_tunes = not stops_at_probe(planned_settings(job, data, model).get("method_kwargs"))
    budget = RowBudget(data.train, model, tokenizer, job.plan.effort)
    rows, reason = budget.useful_rows(fine_tunes)
    data = replace(data, read_rows=budget.read_rows)
    if len(rows) < len(data.train):
        data = with_fewer_rows(data, rows, reason)
    epochs = family_of(model).training_defaults(model.config, len(rows))["num_train_epochs"]
    affordable = 1 if data.left_out else max(10 * budget.affordable_rows(TUNING_TOKENS) // len(rows) / 10, 1)
    if fine_tunes and affordable < epochs:
        job = replace(job, training=job.training | {"num_train_epochs": affordable})
    return build_trainer(job, data, (model, tokenizer)), data


def with_fewer_rows(data: RunData, rows: np.ndarray, reason: str) -> RunData:
    logger.info(f"Using {len(rows):,} of {len(data.train):,} rows, because {reason}. --all-rows uses them all.")
    evaluation = dict(data.evaluation)
    if data.quality.get("validation") == "noisy":
        evaluation["validation"] = stratified_subset(evaluation["validation"], max(len(rows) // 4, MIN_HELD_OUT_ROWS))
    # Rows are sampled by their label, and every checked row is kept.
    strata = np.where(trusted_mask(data.train), len(data.label_names), label_ids(data.train)) - UNLABELLED
    weights = np.bincount(strata)[strata[rows]] / np.bincount(strata[rows])[strata[rows]]
    return replace(data.with_rows(rows), evaluation=evaluation, left_out=len(data.train) - len(rows), weights=weights)


@torch.no_grad()
def restore_class_shares(trainer: NoisyLabelTrainer, evidence: LabelEvidence | None, data: RunData) -> None:
    """A sample keeps more of a rare label than of a common one, so the model would overrate its rows' classes."""
    bias = linear_layers(trainer.model)[-1].bias
    if data.weights is None or bias is None or trainer.rows is None or are_inherited(data.train):
        return
    has_label = torch.from_numpy(label_ids(data.train) != UNLABELLED)
    classes = distributions(trainer.rows.targets[has_label], len(bias)).double()
    weights = torch.from_numpy(data.weights)[has_label]
    shifts = ((weights @ classes / weights.mean() + 1e-3) / (classes.sum(0) + 1e-3)).log().float()
    bias.add_(shifts.to(bias))
    if evidence is not None:
        evidence.estimator.class_shifts = shifts


def announce(trainer: NoisyLabelTrainer, job: Job, run: RunData) -> None:
    args, labels = trainer.args, label_ids(run.train)
    counts = [f"{name}: {size:,}" for name, size in zip(run.label_names, class_counts(run.train), strict=True)]
    counts = counts if len(counts) <= 10 else [*counts[:10], "..."]
    if unlabelled := (labels == UNLABELLED).sum():
        counts.append(f"unlabelled: {unlabelled:,}")
    logger.info(f"Data: {len(run.train):,} rows ({', '.join(counts)}).")
    if are_inherited(run.train):
        logger.info("      Each row inherits its label from its group, as a sentence does from its review.")
    for split, rows in run.evaluation.items():
        logger.info(f"      {len(rows):,} {split} rows with {describe_labels(run.quality[split])}.")
    if prompt := prompt_of(trainer.model):
        logger.info(f"Prompt: the model reads each text inside this sentence, and fills in its blank: {prompt}")
    length = f"{args.max_steps:,} steps" if args.max_steps > 0 else f"{args.num_train_epochs:g} epoch(s)"
    plan = f"with the method {trainer.method_name}, for up to {length}"
    if trainer.method_name == "probe":
        plan = f"gets a probe (a linear classifier on its features), and is fine-tuned from there for up to {length}"
    if not trainer.method.takes_steps:
        plan = "stays frozen and gets a probe (a linear classifier on its features), with no fine-tuning"
    precision = " in bf16" if args.bf16 else " in fp16" if args.fp16 else ""
    line = f"Plan: {job.model.model} {plan}, on {args.world_size} x {args.device.type}{precision}."
    if logger.isEnabledFor(logging.INFO):
        line += f" Expect about {remaining_minutes(trainer, run):,} min."
    logger.info(line)


def remaining_minutes(trainer: NoisyLabelTrainer, run: RunData) -> int:
    """Texts that an audit has left in the feature cache make it shorter."""
    rows, args = len(run.train) / trainer.args.world_size, trainer.args
    sample = Texts.of(column_values(run.train, "text")[:: sample_step(len(run.train))], trainer.processing_class)
    read = max(rows - run.read_rows, 0) * trainer.method.needs_training_set + sum(map(len, run.evaluation.values()))
    precision = HALF_PRECISIONS.get(trainer.accelerator.mixed_precision)
    step_rows = args.per_device_train_batch_size * args.gradient_accumulation_steps
    trained = args.max_steps * step_rows if args.max_steps > 0 else rows * args.num_train_epochs
    return expected_minutes(trainer.model, sample.tokens, precision, read, trained * trainer.method.takes_steps)
