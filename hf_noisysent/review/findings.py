"""From the evidence on a set of rows to an audit, whose figures claim only what that evidence can show."""

import math
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Dataset

from ..data.files.writing import beside_user_columns
from ..data.rows import UNLABELLED, column_values, label_ids
from ..data.splits import copy_ids
from ..estimation.intervals import sampled_share
from ..estimation.next_rows import most_instructive
from ..estimation.ratings import error_sizes
from ..evidence.label_evidence import LabelEvidence
from .audit import Audit
from .corrections import UNDECIDED, Decisions, read_decisions, settled_columns
from .spot_check import SpotCheck, spot_check_of

ROWS_A_ROUND = 100
MAIN_CONFUSIONS = 5
BLIND_SPOT = (
    "The labels alone cannot count errors that follow a pattern, as those of rules and language models do, so the "
    "true share of wrong labels may be far higher."
)
HOW_TO_FIND_OUT = (
    "To find out, answer the rows marked spot_check, which were drawn at random, and pass the answers back as "
    "corrections."
)
RATINGS_NOTE = "The labels are ratings, so a row's score also grows with how far off its label seems to be."


def audit_of(
    source: Any,
    rows: Dataset,
    others: pd.DataFrame,
    evidence: LabelEvidence,
    decisions: Decisions | None = None,
    seed: int = 0,
    workers: pd.DataFrame | None = None,
) -> Audit:
    """`rows` have the labels as they are in the data. `evidence` covers them first, and then any added rows."""
    settled = {} if decisions is None else settled_columns(decisions, rows)
    decisions = decisions or read_decisions(None, rows)
    spot_check = spot_check_of(rows, decisions, seed)
    columns = row_findings(rows, evidence, decisions, spot_check) | settled
    table = pd.concat([pd.DataFrame(columns), beside_user_columns(others, columns).reset_index(drop=True)], axis=1)
    order = np.argsort(-np.where(label_ids(rows) == UNLABELLED, -1, columns["score"]), kind="stable")
    names = rows.features["label"].names
    figures = measured_figures(evidence, spot_check, names) if len(spot_check.answered) else visible_figures(evidence)
    if has_ratings := evidence.estimator.ratings is not None:
        figures["notes"].append(RATINGS_NOTE)
    if checked_rows := int(evidence.labels.trusted.sum()):
        figures["notes"].append(lesson_note(evidence))
    return Audit(
        source=source,
        table=table.iloc[order].reset_index(drop=True),
        matrix=pd.DataFrame(label_matrix(evidence), names, names),
        conflicts=conflicting_copies(table[label_ids(rows) != UNLABELLED]),
        workers=workers,
        checked_rows=checked_rows,
        spot_check_order=columns["row"][spot_check.drawn].tolist(),
        spot_check_answers=len(spot_check.answered),
        has_ratings=has_ratings,
        **figures,
    )


def row_findings(
    rows: Dataset, evidence: LabelEvidence, decisions: Decisions, spot_check: SpotCheck
) -> dict[str, np.ndarray]:
    names, labels = np.array([*rows.features["label"].names, ""], object), label_ids(rows)
    probabilities = evidence.beliefs.probabilities[: len(rows)].numpy()
    suggested, is_checked = evidence.suggestions[: len(rows)].numpy(), evidence.labels.trusted[: len(rows)].numpy()
    score = np.where(is_checked, suggested != labels, evidence.beliefs.suspicion[: len(rows)].double().numpy())
    if (ratings := evidence.estimator.ratings) is not None:
        score *= error_sizes(ratings, evidence.beliefs.probabilities[: len(rows)], torch.from_numpy(labels)).numpy()
    is_open, places = ~is_checked & (decisions.answers == UNDECIDED), np.arange(len(rows))
    texts = column_values(rows, "text")
    waiting = spot_check.drawn[decisions.answers[spot_check.drawn] == UNDECIDED]
    candidates = np.setdiff1d(np.flatnonzero(is_open & ~texts.duplicated().to_numpy()), waiting)
    instructive = most_instructive(probabilities, labels, candidates, max(ROWS_A_ROUND - len(waiting), 0))
    return {
        "row": column_values(rows, "row").to_numpy(),
        "text": texts.to_numpy(),
        "label": names[labels],
        "suggested_label": names[suggested],
        "score": (score * (labels != UNLABELLED)).clip(0, 1).round(8),
        "flagged": (suggested != labels) & (labels != UNLABELLED),
        "spot_check": np.isin(places, spot_check.drawn),
        "check_next": np.isin(places, [*waiting, *instructive]),
    }


def visible_figures(evidence: LabelEvidence) -> dict[str, Any]:
    rate = evidence.visible_noise_rate
    least = math.floor(100 * min(evidence.estimator.flip_rates[0], rate)) / 100
    return {"noise_rate": rate, "noise_interval": [least, None], "notes": [BLIND_SPOT, HOW_TO_FIND_OUT]}


def measured_figures(evidence: LabelEvidence, spot_check: SpotCheck, names: list[str]) -> dict[str, Any]:
    """From the spot check's answers. The suspicion that narrows the interval saw none of them."""
    labels, sample = evidence.labels.noisy_ids.numpy(), spot_check.answered
    answers, suspicion = evidence.labels.ids.numpy()[sample], evidence.unchecked_beliefs.suspicion.numpy()
    has_label, suspicion = labels != UNLABELLED, suspicion * (not evidence.may_know_rows)
    design = {"population": int(has_label.sum()), "unanswered": spot_check.skipped}
    wrong = sampled_share(answers != labels[sample], suspicion[sample], float(suspicion[has_label].mean()), **design)
    pairs = pd.DataFrame({"label": labels[sample], "answer": answers})
    confusions = []
    for label, answer in pairs[answers != labels[sample]].value_counts().index[:MAIN_CONFUSIONS]:
        share = sampled_share((pairs == [label, answer]).all(axis=1).to_numpy(), **design)  # type: ignore[arg-type]
        estimate, *interval = (round(value, 4) for value in share)
        confusions.append({"label": names[label], "true_label": names[answer], "share": estimate, "interval": interval})
    notes = [f"The share of wrong labels rests on {len(sample)} rows drawn at random, whose answers it takes as true."]
    if spot_check.skipped:
        notes.append(f"Its interval allows for any answer to the {spot_check.skipped} dropped or skipped rows.")
    return {"noise_rate": wrong.estimate, "noise_interval": [*wrong[1:]], "confusions": confusions, "notes": notes}


def lesson_note(evidence: LabelEvidence) -> str:
    checked, beliefs = f"The {int(evidence.labels.trusted.sum()):,} checked rows", evidence.beliefs
    if (evidence.labels.noisy_ids == UNLABELLED).all():
        return f"{checked} have the only labels."
    if not beliefs.uses_labels:
        return f"{checked} show that the file's own labels add nothing, so those get no weight."
    if beliefs.lesson_weight < 0.5:
        return f"{checked} show no pattern in the wrong labels so far, so they barely change the other rows."
    noisy = evidence.labels.noisy_ids
    changed = (evidence.suggestions != noisy) & (noisy != UNLABELLED) & ~evidence.labels.trusted
    return f"{checked} show how the labels go wrong, and suggest another class for {int(changed.sum()):,} other rows."


def label_matrix(evidence: LabelEvidence) -> np.ndarray:
    """The believed share of each class that has each label. A class with no rows keeps its own."""
    labels, probabilities = evidence.labels.noisy_ids.numpy(), evidence.beliefs.probabilities.numpy()
    joint = 1e-6 * np.eye(evidence.labels.classes)
    np.add.at(joint.T, labels[labels != UNLABELLED], probabilities[labels != UNLABELLED])
    return joint / joint.sum(1, keepdims=True)


def conflicting_copies(table: pd.DataFrame) -> list[list[int]]:
    copies = copy_ids(table["text"])
    is_contested = table.groupby(copies)["label"].transform("nunique").to_numpy() > 1
    return table["row"][is_contested].groupby(copies[is_contested]).agg(list).tolist()
