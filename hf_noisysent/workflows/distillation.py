"""Replaces a run's labels with a teacher's predictions."""

import logging
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
from transformers import AutoConfig

from ..data.answers.finding import text_columns
from ..data.files.columns import joined_texts, listed
from ..data.labels import label_key
from ..data.rows import column_values, make_dataset, soft_labels, trusted_mask
from ..data.splits import text_keys
from ..errors import InputError
from ..models.classifier import TextClassifier
from ..models.coverage import sample_step
from ..models.encoder.choice import MULTILINGUAL_ENCODER
from ..models.encoder.cost import expected_minutes
from ..models.heads import is_classifier
from ..models.hub import explain_missing_model
from ..models.loading import family_of
from ..models.netab.vectors import MULTILINGUAL_VECTORS
from ..models.options import ModelOptions
from .fitting import Job, check_settings, train_in_scratch, trained_classifier
from .planning import announce, may_leave_out_rows, planned_trainer, restore_class_shares
from .preparation import RunData
from .reading import raw_split, reading_for
from .row_budget import READING_TOKENS, RowBudget
from .scoring import Predictor, predictor_of

logger = logging.getLogger(__name__)

STUDENT_DROPOUT = 0.2
TEACHER_SETTINGS = ("seed", "disable_tqdm", "bf16", "fp16", "learn_from_checked")


def with_teacher_labels(job: Job, data: RunData) -> tuple[Job, RunData]:
    """The job and data to train with: as they are, unless there is a teacher."""
    if job.data.teacher is None:
        if job.data.unlabelled_data is not None:
            raise InputError("--unlabelled-data needs a --teacher to label it.")
        return job, data
    more_texts = unlabelled_texts(job, data)
    student_job, teacher_job = Job(job.data, student(job), {"method": "ce"} | job.training), job_of_teacher(job)
    teacher, predictor, taught = load_teacher(teacher_job, student_job, data)
    if job.plan.preset == "fast" and may_leave_out_rows(teacher_job):
        data, more_texts = affordable_texts(data, more_texts, teacher)
    texts = pd.concat([column_values(data.train, "text"), more_texts])
    keys = [label_key(name) for name in teacher.label_names]
    if sorted(keys) != sorted(map(label_key, data.label_names)):
        raise InputError(
            f"The teacher's classes are {listed(teacher.label_names)}, and the data's {listed(data.label_names)}."
        )
    sample = teacher.tokenize(texts[:: sample_step(len(texts))])
    minutes = expected_minutes(teacher.model, sample, teacher.precision, len(texts))
    logger.info(f"The teacher is labelling {len(texts):,} texts. Expect about {minutes:,} min.")
    targets = predictor(texts.tolist())[:, [keys.index(label_key(name)) for name in data.label_names]]
    trusted = np.flatnonzero(trusted_mask(data.train))
    targets[trusted] = soft_labels(data.train)[trusted]
    train = make_dataset(texts, targets.argmax(1), data.label_names, soft_label=list(targets))
    data = replace(data, train=train, evidence=taught.evidence, spot_check=taught.spot_check)
    return student_job, data


def affordable_texts(data: RunData, more_texts: pd.Series, teacher: TextClassifier) -> tuple[RunData, pd.Series]:
    """The labelled rows and the unlabelled texts each get the limit on what an encoder reads."""
    budget = RowBudget(data.train, teacher.model, teacher.tokenizer)
    limit = budget.row_limit(READING_TOKENS)
    if len(rows := budget.sample(limit)) < len(data.train):
        logger.info(f"To save time, the CNN gets {len(rows):,} rows. --all-rows gives it them all.")
        data = replace(data.with_rows(rows), left_out=len(data.train) - len(rows))
    if len(more_texts) > limit:
        logger.info(f"To save time, the CNN gets {limit:,} of the unlabelled texts. --all-rows gives it them all.")
        more_texts = more_texts.sample(limit, random_state=0)
    return data, more_texts


def student(job: Job) -> ModelOptions:
    """A CNN borrows its teacher's word vectors and, with no wrong labels to resist, needs less dropout."""
    if family_of(job.model.model).is_encoder:
        return job.model
    changes = {"dropout": STUDENT_DROPOUT} | (job.model.model_kwargs or {})
    vectors = job.model.vectors or job.data.teacher
    if job.plan.preset == "fast" and not job.model.vectors and vectors == MULTILINGUAL_ENCODER:
        vectors = MULTILINGUAL_VECTORS  # the same vocabulary, at half the size
    return replace(job.model, vectors=vectors, model_kwargs=changes)


def unlabelled_texts(job: Job, data: RunData) -> pd.Series:
    """Less any that the model will be scored on."""
    if job.data.unlabelled_data is None:
        return pd.Series([], dtype="str")
    frame = raw_split(job.data.unlabelled_data, "train", job.data.encoding, job.data.named_columns)
    texts = joined_texts(frame, text_columns(frame, reading_for(frame, job.data)))
    scored = {key for rows in data.evaluation.values() for key in text_keys(column_values(rows, "text"))}
    return texts[(texts.str.strip() != "").to_numpy() & ~text_keys(texts).isin(scored).to_numpy()]


def job_of_teacher(job: Job) -> Job:
    """The settings for the steps are the student's, so they neither train the teacher nor lift its limit on rows."""
    prompt = None if family_of(job.model.model).is_encoder else job.model.prompt
    shared = {key: job.training[key] for key in TEACHER_SETTINGS if key in job.training}
    max_tokens = job.model.max_tokens if job.plan.preset == "fast" else None
    model = ModelOptions(model=str(job.data.teacher), prompt=prompt, max_tokens=max_tokens)
    return Job(job.data, model, shared, job.plan)


def load_teacher(job: Job, student_job: Job, data: RunData) -> tuple[TextClassifier, Predictor, RunData]:
    """The teacher, the quickest way to its probabilities, and the rows that it learnt from, with their evidence."""
    name = job.model.model
    with explain_missing_model(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    check_settings(student_job, data)
    if is_classifier(config):
        teacher = TextClassifier.load(name)
        return teacher, teacher.probabilities, data
    logger.info(f"Training {name} first. It is the teacher, whose answers the smaller model will copy.")
    with tempfile.TemporaryDirectory() as scratch:
        job = replace(job, training=job.training | {"output_dir": scratch, "save_strategy": "no"})
        trainer, used = planned_trainer(job, data)
        announce(trainer, job, used)
        train_in_scratch(trainer)
    restore_class_shares(trainer, trainer.evidence, used)
    return trained_classifier(trainer), predictor_of(trainer), replace(used, evidence=trainer.evidence)
