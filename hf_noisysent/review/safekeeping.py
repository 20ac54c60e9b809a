"""Keeps an output from replacing a file in which a person's decisions would be lost."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..data.files.columns import column_key
from ..data.labelled import texts_of
from ..errors import InputError
from .corrections import DROPPED, File
from .decision_lines import as_table, history_of, label_keys, read_lines
from .matching import matching_keys


def check_decisions_are_safe(path: Path, kept_in: Sequence[File] = ()) -> None:
    """Refuse `path` as an output if it holds a decision that none of the files `kept_in` has or has overruled."""
    if not path.is_file():
        return
    try:
        table = as_table(path)
    except InputError:
        is_safe = not re.search(rb"(?i)decision|new.?label", path.read_bytes()[:10_000].replace(b"\0", b""))
    else:
        is_safe = not has_decisions(table) or are_kept(table, kept_in)
    if not is_safe:
        raise InputError(
            f"{path} holds decisions, which would be lost. Write to another name, and give this file to "
            "--corrections to use them."
        )


def has_decisions(table: pd.DataFrame) -> bool:
    if not {"row", "suggestedlabel"} & set(map(column_key, table.columns)):
        return False
    typed = [column for name, column in table.items() if column_key(name) in ("decision", "newlabel")]
    return any((texts_of(column).str.strip() != "").any() for column in typed)


def are_kept(table: pd.DataFrame, kept_in: Sequence[File]) -> bool:
    kept = set().union(*map(answers_in, kept_in))
    try:
        return bool(kept) and answers_in(table, with_history=False) <= kept
    except InputError:  # a decision with a slip in it is work too
        return False


def answers_in(file: File, with_history: bool = True) -> set[tuple[str, str]]:
    lines = read_lines(file)
    lines = lines[(lines["decision"] != "") | (lines["decision_history"] != "")]
    answers = lines["answer"].mask(lines["decision"] == "drop", DROPPED)[lines["decision"] != ""]
    if with_history:
        histories = pd.Series(
            map(history_of, lines["decision_history"], lines["place"], strict=True), lines.index, object
        )
        answers = pd.concat([answers, histories.explode().dropna()])
    return set(zip(matching_keys(lines["text"])[answers.index], label_keys(answers), strict=True))
