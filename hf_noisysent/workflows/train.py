"""From labelled data to a Hub-ready folder."""

import json
import logging
import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoConfig, AutoTokenizer

from ..data.corpora.loading import find_corpus
from ..data.files.locating import Data
from ..data.rows import UNLABELLED, label_ids, trusted_mask
from ..errors import InputError, first_line
from ..evidence.label_evidence import LabelEvidence
from ..models.encoder.prompt import adds_other_prompt, default_prompt
from ..models.hardware import takes_device
from ..models.options import AUTO, DEFAULT_ENCODER
from ..models.saving import save_model
from ..settings import public_name, take_options
from ..training.batching import training_rows
from ..training.method_state import MethodState
from ..training.model_card import RunRecord
from ..training.trainer import NoisyLabelTrainer
from .distillation import with_teacher_labels
from .fitting import Job, trained_classifier
from .options import DataOptions, PlanOptions, public_settings
from .output_folder import METRICS_FILE, ClearCheckpointsCallback, claimed, remove_checkpoints, replacing_model
from .planning import announce, planned_trainer, restore_class_shares, warn_of_unused_options, with_chosen_models
from .preparation import RunData, prepare_data
from .reading import is_corpus
from .scoring import baseline_scores, predictor_of, score_splits, spot_check_scores

logger = logging.getLogger(__name__)

REPEATED_FLAGS = {entry.name for entry in fields(DataOptions) if entry.metadata.get("repeatable")}


@takes_device
def train(data: Data, output_dir: str | Path, *, overwrite_output_dir: bool = False, **options: Any) -> dict[str, Any]:
    """Train a classifier, and save it with its tokenizer, card and metrics. Returns the metrics.

    Args:
        data: A corpus name, or anything that `load_labelled_file` reads.
        output_dir: The folder to write.
        overwrite_output_dir: Whether a model or checkpoints already in it may be replaced.
        options: Any flag of `noisysent train`, with underscores: `model="netab"`, `seed=1`.
    """
    folder = Path(output_dir).expanduser()
    with claimed(folder, overwrite_output_dir, options.get("resume_from_checkpoint")) as checkpoint:
        settings = options | {"output_dir": str(folder)}
        plan = take_options(PlanOptions, settings)
        job = replace(Job.from_options(settings), plan=plan)
        is_format_1 = checkpoint is not None and MethodState.load(checkpoint).format_version == 1
        sorts = job.training.get("train_sampling_strategy") != "sequential"
        run = prepare_data(data, job.data, job.seed, sorts, is_format_1)
        if not job.training.get("learn_from_checked", True):
            run = run.with_rows(np.flatnonzero(label_ids(run.train) != UNLABELLED))
        job = as_format_1(job, checkpoint, run.label_names) if is_format_1 else with_chosen_models(job, run)
        warn_of_unused_options(job)
        job, used = with_teacher_labels(job, run)
        trainer, used = planned_trainer(job, used)
        announce(trainer, job, used)
        evidence = used.evidence or early_evidence(trainer, used, checkpoint)
        trainer.add_callback(ClearCheckpointsCallback())
        trainer.train(checkpoint)
        trainer.accelerator.wait_for_everyone()
        if not trainer.is_world_process_zero():
            return {}

        evidence = evidence or trainer.evidence
        restore_class_shares(trainer, evidence, used)
        scores = score_splits(predictor_of(trainer), used)
        trainer.record = replace(run_record(data, job, options, scores), left_out=used.left_out)
        rows = {"train_rows": len(run.train) - used.left_out, "rows_left_out": used.left_out}
        metrics: dict[str, Any] = {"method": trainer.method_name, **rows, **scores}
        metrics |= {"checked_rows": checked} if (checked := int(trusted_mask(run.train).sum())) else {}
        metrics |= spot_check_metrics(trainer, used, evidence)
        metrics["baseline"] = baseline_scores(replace(run, evaluation=used.evaluation))
        trainer.record.spot_check = metrics.get("spot_check")
        with replacing_model(folder) as scratch:
            save_model(trainer.model, trainer.processing_class, scratch)
            trainer.model_card().save(scratch / "README.md")
            (scratch / METRICS_FILE).write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
        if not (trainer.method.takes_steps and any(name.startswith("save_") for name in options)):
            remove_checkpoints(folder)
        if trainer.args.push_to_hub:
            push(trainer, folder)
    logger.info(f"Wrote the model, its tokenizer, its card and {METRICS_FILE} to {folder}.")
    return metrics


def as_format_1(job: Job, checkpoint: Any, names: list[str]) -> Job:
    """That format had one default encoder and used every row.

    It did not turn a prompted DistilBERT into a BERT, gave ModernBERT no prompt, and gave some class names another
    one. Such a model is not built again, and is taken from the checkpoint as it is.
    """
    model = replace(job.model, model=DEFAULT_ENCODER) if job.model.model == AUTO else job.model
    config, tokenizer = (
        kind.from_pretrained(checkpoint, trust_remote_code=False) for kind in (AutoConfig, AutoTokenizer)
    )
    if config.model_type in ("distilbert", "modernbert") or (
        model.prompt is None and adds_other_prompt(tokenizer, default_prompt(names))
    ):
        model = replace(model, model=checkpoint, prompt=None)
    return replace(job, model=model, plan=PlanOptions(all_rows=True))


def early_evidence(trainer: NoisyLabelTrainer, run: RunData, checkpoint: str | None) -> LabelEvidence | None:
    """The spot check needs probes on the untrained model. In these two cases the trainer would fit none."""
    is_needed = len(run.spot_check) and "trusted" in run.train.features
    if is_needed and (checkpoint or trusted_mask(run.train).all()) and (rows := training_rows(trainer)):
        return trainer.whole_training_set(rows).evidence()
    return None


def spot_check_metrics(trainer: NoisyLabelTrainer, run: RunData, evidence: LabelEvidence | None) -> dict[str, Any]:
    if not len(run.spot_check):
        return {}
    if evidence is None or not (evidence.answers >= 0).any():
        logger.warning("The spot check cannot score this model, which did not learn from the checked rows as usual.")
    elif evidence.may_know_rows:
        logger.warning(
            "The spot check cannot score this model, whose base is a classifier that may have seen its rows."
        )
    else:
        is_probe = not trainer.method.takes_steps and evidence is trainer.evidence
        return {"spot_check": spot_check_scores(run, evidence, trained_classifier(trainer), is_probe)}
    return {}


def run_record(data: Data, job: Job, options: dict[str, Any], scores: dict[str, Any]) -> RunRecord:
    words = ["noisysent", "train", public_name(data), "--output-dir", "out"]
    for name, value in public_settings(options).items():
        values = value if isinstance(value, list) and name != "class_weights" else [value]
        texts = [json.dumps(item) if isinstance(item, dict | list | bool) else str(item) for item in values]
        for given in [[text] for text in texts] if name in REPEATED_FLAGS else [[] if value is True else texts]:
            words += [f"--{name.replace('_', '-')}", *given]
    record = RunRecord(public_name(data), command=shlex.join(words), scores=scores)
    sources = {"validation": job.data.validation_data, "test": job.data.test_data}
    record.sources = {split: public_name(source) for split, source in sources.items() if source is not None}
    if is_corpus(data) and (corpus := find_corpus(data)):
        record.licence, record.credit = corpus.licence, corpus.citation
    return record


def push(trainer: NoisyLabelTrainer, folder: Path) -> None:
    try:
        trainer.push_to_hub()
    except Exception as error:  # the client has its own family of network errors
        raise InputError(f"The upload failed, but the model is saved in {folder}: {first_line(error)}") from error
    logger.info(f"Pushed to {trainer.hub_model_id}.")
