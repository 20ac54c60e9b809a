"""From DATA arguments to the train, validation and test sets of one run."""

import logging
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset

from ..data.corpora.loading import find_corpus, load_corpus
from ..data.files.locating import Data, pick_split, read_splits
from ..data.labelled import is_unlabelled
from ..data.noise import add_label_noise
from ..data.rows import UNLABELLED, column_values, label_ids, take_rows, trusted_mask, with_column
from ..data.splits import canonical_order, count_overlap, held_out_mask, held_together, stratified_subset
from ..errors import InputError
from ..evidence.label_evidence import LabelEvidence
from ..review.checked_rows import appended, with_answers, with_trusted_rows
from ..review.corrections import DROP, UNDECIDED, Decisions, read_decisions
from ..review.spot_check import spot_check_of
from ..settings import public_name
from .options import MAX_HELD_OUT_ROWS, DataOptions, SourceOptions
from .reading import TrainingSource, is_corpus, load_for_scoring, read_training_rows, reading_for

logger = logging.getLogger(__name__)


@dataclass
class RunData:
    """The rows of one run.

    Attributes:
        quality: Whether each evaluation split's labels are noisy, clean or just given.
        columns: The names of the columns that were read.
        spot_check: The places in `train` of the checked rows that form a random sample.
        skipped: How many more were drawn, and not answered.
        evidence: Where a teacher was trained first, what probes made of its rows. `spot_check` is then among those.
        left_out: How many rows the plan did not use.
        weights: If there are any, how many rows each row of `train` stands for.
        read_rows: How many rows the plan has already read into the feature cache.
    """

    train: Dataset
    name: str
    evaluation: dict[str, Dataset] = field(default_factory=dict)
    quality: dict[str, str] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    spot_check: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    skipped: int = 0
    evidence: LabelEvidence | None = None
    left_out: int = 0
    weights: np.ndarray | None = None
    read_rows: int = 0

    @property
    def label_names(self) -> list[str]:
        return list(self.train.features["label"].names)

    def add(self, split: str, dataset: Dataset, quality: str) -> None:
        if len(dataset):
            self.evaluation[split], self.quality[split] = dataset, quality

    def with_rows(self, rows: np.ndarray) -> RunData:
        """With only these training rows, which are in order and include the spot check."""
        return replace(self, train=take_rows(self.train, rows), spot_check=np.searchsorted(rows, self.spot_check))


def prepare_data(
    data: Data, options: DataOptions, seed: int = 0, sorts: bool = False, is_format_1: bool = False
) -> RunData:
    """Splits are the same for every `seed`, which picks only the injected noise, so that runs can be compared.

    With `sorts`, a file's order and its repeated rows make no difference. `is_format_1` gives the rows that a
    checkpoint of that format was trained on.
    """
    if options.subset is not None and (options.subset < 2 or options.corrections is not None):
        raise InputError("--subset needs at least 2 rows, and cannot be used with --corrections.")
    if not 0 <= options.validation_share < 1:
        raise InputError(f"--validation-share must be at least 0 and below 1, not {options.validation_share}.")
    if is_corpus(data):
        run = corpus_data(str(data), options)
    else:
        run, options = user_data(data, options)
    decisions = read_decisions(options.corrections, run.train)
    for split, source in (("validation", options.validation_data), ("test", options.test_data)):
        if source is not None:
            quality = corpus_quality(source, split) if is_corpus(source) else "given"
            run.add(split, load_for_scoring(source, split, run.label_names, options), quality)
    trusted = None
    if options.trusted_data is not None:
        trusted = load_for_scoring(options.trusted_data, "train", run.label_names, options)
    share = 0.0 if "validation" in run.evaluation else options.validation_share
    if is_format_1:
        split_as_format_1(run, decisions, trusted, share)
    else:
        split_rows(run, decisions, trusted, share, sorts and not is_corpus(data))
    if options.noise_rate:
        run.train = with_noise(run.train, options, seed)
    if len(set(np.unique(label_ids(run.train))) - {UNLABELLED}) < 2:
        raise InputError("The training rows have a single class, and a classifier needs at least two.")
    for split, dataset in run.evaluation.items():
        if overlap := count_overlap(run.train, dataset):
            logger.warning(f"Overlap: {overlap:,} of the {len(dataset):,} {split} texts are also in the training data.")
    return run


def split_rows(run: RunData, decisions: Decisions, trusted: Dataset | None, share: float, sorts: bool) -> None:
    """Apply the checks, and hold out `share` of the rows. Checked rows, and those that go with them, always train."""
    given = run.train
    rows = with_answers(given, decisions.answers, decisions.labels_then)
    rows = rows if trusted is None else with_trusted_rows(rows, trusted)
    is_decided = trusted_mask(rows)[: len(given)] | (decisions.answers != UNDECIDED)
    order, is_repeat = canonical_order(given) if sorts else (np.arange(len(given)), np.zeros(len(given), bool))
    has_label, is_held = label_ids(given) != UNLABELLED, np.zeros(len(given), bool)
    candidates = order[(has_label & ~is_repeat)[order]]
    is_held[candidates] = validation_mask(take_rows(given, candidates), share)
    stand_ins = np.arange(len(given))
    if is_decided.any():
        clusters = held_together(given)
        is_held &= ~np.isin(clusters, clusters[is_decided])
        # A repeat goes only where an earlier copy has the same decision, and that copy then stands in for it.
        alike = [column_values(given, "text").to_numpy(), decisions.answers, is_decided]
        firsts = pd.Series(order).groupby([key[order] for key in alike]).transform("first").to_numpy()
        stand_ins[order] = np.where(is_repeat[order], firsts, order)
        is_repeat = stand_ins != np.arange(len(given))
    if is_repeat.any():
        logger.info(f"{is_repeat.sum():,} rows repeat another, text and label alike, and count once.")
    is_used = ~is_held & ~is_repeat & (decisions.answers != DROP) & (has_label | trusted_mask(rows).any())
    used = np.append(order[is_used[order]], np.arange(len(given), len(rows)))
    run.train = take_rows(rows, used)
    if (decisions.answers != UNDECIDED).any():
        spot_check = spot_check_of(given, decisions)
        run.spot_check, run.skipped = pd.Index(used).get_indexer(stand_ins[spot_check.answered]), spot_check.skipped
    run.add("validation", take_rows(given, order[is_held[order]]), "noisy")


def split_as_format_1(run: RunData, decisions: Decisions, trusted: Dataset | None, share: float) -> None:
    """There, held-out rows kept their labels, unlabelled rows were left out, and trusted rows were only added."""
    given, has_label = run.train, label_ids(run.train) != UNLABELLED
    is_held = np.zeros(len(given), bool)
    is_held[has_label] = validation_mask(take_rows(given, np.flatnonzero(has_label)), share)
    rows = with_answers(given, decisions.answers, decisions.labels_then)
    run.train = take_rows(rows, np.flatnonzero(has_label & ~is_held & (decisions.answers != DROP)))
    run.add("validation", take_rows(given, np.flatnonzero(is_held)), "noisy")
    if trusted is not None:
        run.train = appended(run.train, trusted)


def validation_mask(rows: Dataset, share: float) -> np.ndarray:
    if not share:
        return np.zeros(len(rows), bool)
    is_held = held_out_mask(rows, min(share, MAX_HELD_OUT_ROWS / len(rows)))
    if not is_held.any():
        cause = "no group is small enough" if "group" in rows.features else "there are too few different texts"
        logger.warning(f"No rows are held out to score the model on, because {cause}.")
    return is_held


def with_noise(rows: Dataset, options: DataOptions, seed: int) -> Dataset:
    """Checked and unlabelled rows stay as they are."""
    labels = label_ids(rows)
    free = np.flatnonzero(~trusted_mask(rows) & (labels != UNLABELLED))
    labels[free] = label_ids(add_label_noise(take_rows(rows, free), options.noise_rate, options.noise_kind, seed=seed))
    rows = rows.remove_columns("soft_label") if "soft_label" in rows.features else rows
    return with_column(rows, "label", labels, rows.features["label"])


def for_other_data(options: SourceOptions, source: TrainingSource) -> DataOptions:
    """The options for a run's other files: the training rows' rating scale, and their columns only where present."""
    given = {entry.name: getattr(options, entry.name) for entry in fields(options) if entry.init}
    given["rating_scale"] = source.rating_scale and list(source.rating_scale)
    return DataOptions(**given)


def corpus_quality(name: str, split: str) -> str:
    return "noisy" if split == "validation" and name.lower().startswith("sent140") else "clean"


def corpus_data(name: str, options: DataOptions) -> RunData:
    for flag in ("text_column", "label_column", "group_column", "worker_column", "sentences", "answers"):
        if getattr(options, flag) and not any((options.validation_data, options.test_data, options.trusted_data)):
            raise InputError(f"--{flag.replace('_', '-')} is for your own data, and {name} is a corpus.")
    corpus, splits = find_corpus(name), load_corpus(name, subset=options.subset)
    run = RunData(with_column(splits["train"], "row", np.arange(len(splits["train"]))), name)
    run.add("test", splits["test"], "clean")
    # Clean validation labels would be more than a user with these training labels has.
    is_noisy = corpus_quality(name, "validation") == "noisy"
    if options.corpus_validation or is_noisy or not (corpus and corpus.noisy):
        run.add("validation", splits["validation"], corpus_quality(name, "validation"))
    return run


def user_data(data: Data, options: DataOptions) -> tuple[RunData, DataOptions]:
    """The run's data, and the options with the rating scale that the training rows showed."""
    frames = read_splits(data, options.encoding, options.named_columns)
    frame = pick_split(frames, "train")
    has_checks = options.corrections is not None or options.trusted_data is not None or "trusted" in frame.columns
    source = read_training_rows(frame, options, keep_unlabelled=has_checks and not options.subset)
    options = for_other_data(options, source)
    rows = stratified_subset(source.dataset, options.subset) if options.subset else source.dataset
    run = RunData(rows, public_name(data), columns=source.columns)
    for split in ("validation", "test"):
        if split in frames and len(frames) > 1:
            if is_unlabelled(frames[split], reading_for(frames[split], options), run.label_names):
                logger.warning(f"The {split} split is unlabelled, so it is not scored.")
            else:
                run.add(split, load_for_scoring(frames[split], split, run.label_names, options), "given")
    return run, options
