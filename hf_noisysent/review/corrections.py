"""Merges decisions files into one answer for each row, and carries the answers into the next round."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset

from ..data.files.columns import listed
from ..data.rows import UNLABELLED, column_values, label_ids
from ..errors import InputError
from .decision_lines import class_ids, file_name, history_of, mention, read_lines, refuse
from .matching import GONE, find_rows, matching_keys

logger = logging.getLogger(__name__)

UNDECIDED, DROP = -1, -2
DROPPED = "(dropped)"
# A few short texts occur in any data, so a file must share more than that with the rows.
MIN_SHARED_TEXTS = 0.2

type File = str | Path | pd.DataFrame
type Corrections = File | Sequence[File]


@dataclass
class Decisions:
    """What people decided, with an entry for each row.

    Attributes:
        answers: The class that a person gave the row, or `UNDECIDED`, or `DROP`.
        labels_then: The row's label when it was decided. It differs from today's if the data has been fixed since,
            and is `UNLABELLED` where there was no label or there is no decision.
        in_spot_check: Whether a file lists the row as part of a spot check, answered or not.
        histories: By a row's place, its answers so far, oldest first. A disagreement is one entry.
    """

    answers: np.ndarray
    labels_then: np.ndarray
    in_spot_check: np.ndarray
    histories: dict[int, list[str]] = field(default_factory=dict)


def read_decisions(paths: Corrections | None, rows: Dataset) -> Decisions:
    """Match the decisions in one file or several to `rows`, which has `text`, `label` and `row`.

    A decision that was made in view of an earlier one overrules it. Where two were made independently and differ,
    the row stays undecided. So the order of the files does not matter.
    """
    decisions = Decisions(np.full(len(rows), UNDECIDED), np.full(len(rows), UNLABELLED), np.zeros(len(rows), bool))
    files = as_files(paths)
    if not files:
        return decisions
    names, labels = rows.features["label"].names, label_ids(rows)
    known = known_rows(rows)
    lines = pd.concat([decided_lines(file, known, names) for file in files], ignore_index=True)
    decisions.in_spot_check[lines["found"][lines["spot_check"]]] = True
    settle(decisions, lines[(lines["choice"] != UNDECIDED) | (lines["decision_history"] != "")], names)
    copies = extend_to_copies(decisions, known["key"], labels)
    report(decisions, labels, known["row"], names, copies)
    return decisions


def as_files(paths: Corrections | None) -> list[File]:
    return [] if paths is None else [paths] if isinstance(paths, str | Path | pd.DataFrame) else list(paths)


def known_rows(rows: Dataset) -> pd.DataFrame:
    keys = matching_keys(column_values(rows, "text"))
    return pd.DataFrame({"key": keys, "label": label_ids(rows), "row": column_values(rows, "row").astype(str)})


def decided_lines(file: File, known: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    lines = read_lines(file)
    found = matched_lines(lines, file_name(file), known, names)
    logger.info(f"{file_name(file)} has {(lines['decision'] != '').sum():,} decisions.")
    gone = lines[(lines["decision"] != "") & ~lines.index.isin(found.index)]
    mention([f"{place}: {text[:60]!r}" for place, text in gone[["place", "text"]].to_numpy()], "No longer in the data")
    return found


def matched_lines(lines: pd.DataFrame, name: str, known: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The lines whose row is still there: `found` is its place, `choice` the answer's id and `then` the label's."""
    is_drop, choices = lines["decision"] == "drop", class_ids(lines["answer"], names)
    lines = lines.assign(choice=choices.mask(is_drop, DROP), then=class_ids(lines["label_then"], names))
    keys = {"key": matching_keys(lines["text"]), "label": class_ids(lines["label"], names)}
    lines["found"] = find_rows(lines.assign(**keys, answer=choices, drop=is_drop), known)
    is_found, expected = lines["found"] != GONE, is_drop if is_drop.all() else ~is_drop
    if is_found[expected].sum() < MIN_SHARED_TEXTS * min(expected.sum(), len(known)):
        raise InputError(
            f"{name} was made for other data: {(~is_found).sum():,} of its {len(lines):,} texts are not "
            f"there, such as {lines['text'][~is_found].iloc[0][:60]!r}. Are the columns read as in the audit?"
        )
    refuse(
        lines.assign(classes=listed(names)),
        is_found & (lines["decision"] != "") & (lines["choice"] == UNDECIDED),
        "the label {answer!r} is unknown. The classes are {classes}.",
    )
    return lines[is_found]


def settle(decisions: Decisions, lines: pd.DataFrame, names: Sequence[str]) -> None:
    """Give each row the answer of its lines with the longest history, if they agree."""
    spelt = answer_names(names)
    votes: dict[int, list[tuple[list[str], int, int, str]]] = {}
    for row, choice, then, cell, place in lines[["found", "choice", "then", "decision_history", "place"]].to_numpy():
        history = history_of(cell, place)
        if choice != UNDECIDED and history[-1:] != [spelt[choice]]:
            history.append(spelt[choice])
        votes.setdefault(row, []).append((history, choice, then, place))
    disagreements, overruled, repeats = [], [], 0
    for row, cast in votes.items():
        history = max((vote[0] for vote in cast), key=len)
        cast = [vote for vote in cast if vote[1] != UNDECIDED]
        latest = [vote for vote in cast if len(vote[0]) == len(history)]
        choices = sorted({vote[1] for vote in latest})
        if len(choices) > 1:
            disagreements.append("; ".join(f"{place}: {spelt[choice]}" for _, choice, _, place in latest))
            history = [*history[:-1], " or ".join(spelt[choices])]
        elif choices:
            _, decisions.answers[row], decisions.labels_then[row], _ = min(
                (vote for vote in cast if vote[1] == choices[0]), key=lambda vote: (len(vote[0]), vote[2] == vote[1])
            )
            repeats += sum(vote[1] == choices[0] for vote in cast) - 1
        overruled += [f"{place}: {spelt[choice]}" for _, choice, _, place in cast if choice not in choices]
        decisions.histories[row] = history
    if repeats:
        logger.info(f"{repeats:,} decisions repeat another.")
    mention(overruled, "Overruled by a later round")
    mention(disagreements, "Disagreements, which leave their rows undecided until a later round", most=None)


def extend_to_copies(decisions: Decisions, keys: pd.Series, labels: np.ndarray) -> int:
    """An answer covers the text's undecided copies that have the label it was about, or the class it gives.

    A drop does not: it may be meant to leave one copy.
    """
    is_answered = decisions.answers >= 0
    answered = pd.DataFrame({"key": keys, "label": decisions.labels_then, "answer": decisions.answers})[is_answered]
    covered = pd.concat([answered, answered.assign(label=answered["answer"])]).drop_duplicates()
    covered = covered.drop_duplicates(["key", "label"], keep=False)
    rows = pd.DataFrame({"key": keys, "label": labels}).drop(list(decisions.histories))
    copies = rows.reset_index(names="place").merge(covered)
    decisions.answers[copies["place"]], decisions.labels_then[copies["place"]] = copies["answer"], copies["label"]
    return len(copies)


def report(decisions: Decisions, labels: np.ndarray, numbers: pd.Series, names: Sequence[str], copies: int) -> None:
    answers, then, spelt = decisions.answers, decisions.labels_then, answer_names(names)
    agrees, differs = (answers >= 0) & (answers == labels), (answers >= 0) & (answers != labels)
    counts = {
        "relabelled": differs.sum(),
        "kept": (agrees & (then == labels)).sum(),
        "already fixed in the data": (agrees & (then != labels)).sum(),
        "dropped": (answers == DROP).sum(),
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    logger.info(
        f"Corrections settle {(answers != UNDECIDED).sum():,} rows{': ' if parts else ''}{parts}."
        + (f" {copies:,} of them are copies of a decided text." if copies else "")
    )
    mention(
        [
            f"row {numbers[row]}: {spelt[answers[row]]}, not {spelt[labels[row]] or 'empty'}"
            for row in np.flatnonzero(differs & (then != labels))
        ],
        "The data's label has changed since the decision, and the decision stands",
    )


def answer_names(names: Sequence[str]) -> np.ndarray:
    """Indexed by an answer, `DROP` and `UNDECIDED` included."""
    return np.array([*names, DROPPED, ""], object)


def settled_columns(decisions: Decisions, rows: Dataset) -> dict[str, np.ndarray]:
    """The columns that make the next round's table a decisions file with the same answers.

    None says `accept`, whose meaning would change with the suggestion.
    """
    answers, labels, spelt = decisions.answers, label_ids(rows), answer_names(rows.features["label"].names)
    words = np.select([answers == UNDECIDED, answers == DROP, answers == labels], ["", "drop", "keep"], "change")
    histories, labels_then = np.full(len(rows), "", object), np.full(len(rows), "", object)
    for row in {*decisions.histories, *np.flatnonzero(answers != UNDECIDED)}:
        histories[row] = json.dumps(decisions.histories.get(row, [spelt[answers[row]]]), ensure_ascii=False)
        labels_then[row] = spelt[labels[row] if answers[row] == UNDECIDED else decisions.labels_then[row]]
    return {
        "decision": words.astype(object),
        "new_label": np.where(words == "change", spelt[answers], ""),
        "label_then": labels_then,
        "decision_history": histories,
    }
