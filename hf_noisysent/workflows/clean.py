"""Writes the user's own data with a review's decisions applied."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.editing.copying import READ_ONLY_SUFFIXES, announce_plain_table, is_own_format, write_edited
from ..data.editing.edits import Edits
from ..data.files.locating import Data
from ..data.files.writing import check_output, write_table
from ..data.rows import column_values, label_ids
from ..errors import InputError
from ..review.audit import Audit
from ..review.corrections import UNDECIDED, Corrections, File, answer_names, as_files
from ..review.safekeeping import check_decisions_are_safe
from ..review.suggestions import decisions_and_suggestions
from ..settings import only_options
from .label_edits import edits_of, marks_of, plain_table, why_not_rows_of
from .options import SourceOptions
from .reading import TrainingSource, raw_split, read_training_rows

logger = logging.getLogger(__name__)

LISTED_CHANGES = 10


@dataclass
class CleanedData:
    """What `clean_labels` made.

    Attributes:
        table: The data, with the decisions applied.
        changes: `row`, `text`, `label`, `new_label` and `by`, which is `person` or `suggestion`, for each row that
            was relabelled or dropped. A dropped row's `new_label` is empty.
    """

    table: pd.DataFrame
    changes: pd.DataFrame

    def summary(self) -> dict[str, int]:
        is_dropped, is_suggested = self.changes["new_label"] == "", self.changes["by"] == "suggestion"
        return {
            "rows": len(self.table),
            "relabelled": int((~is_dropped & ~is_suggested).sum()),
            "dropped": int(is_dropped.sum()),
            "suggestions_applied": int(is_suggested.sum()),
        }


def clean_labels(
    data: Data,
    corrections: Corrections | None = None,
    output: str | Path | None = None,
    *,
    apply_suggestions: File | Audit | None = None,
    **options: Any,
) -> CleanedData:
    """Apply decisions to a copy of the data. The data itself is not changed.

    Args:
        data: What was audited. Rows may have been added, removed, sorted or relabelled since.
        corrections: One decisions file or several.
        output: The file to write. With the data's own suffix, it differs from the data only where rows changed.
        apply_suggestions: An audit or its table. Flagged rows that nobody decided take their suggested label,
            and a new column `label_source` marks them.
        options: How to read the data, as for `audit_labels`.
    """
    reading, files = only_options(SourceOptions, options), as_files(corrections)
    audit = apply_suggestions.table if isinstance(apply_suggestions, Audit) else apply_suggestions
    if not files and audit is None:
        raise InputError("There is nothing to apply. Give --corrections, or --apply-suggestions.")
    path = None if output is None else checked_path(output, data, [reading.answers, audit, *files])

    frame = raw_split(data, "train", reading.encoding, reading.named_columns)
    source = read_training_rows(frame, reading, keep_unlabelled=True)
    reason = why_not_rows_of(frame, source, reading)
    if reason and path:
        announce_plain_table(data, reason, path)
    answers, is_suggested = decisions_and_suggestions(files, audit, source.dataset)
    rows, label = (plain_table(frame, source), "label") if reason else (frame, source.columns["label"])
    edits = edits_of(rows, label, source, answers)
    if audit is not None:
        edits.marks = marks_of(rows, source, answers, is_suggested)

    table = edits.applied() if reason else with_index_of(data, edits)
    result = CleanedData(table, changes_of(source, answers, is_suggested))
    if path and reason:
        write_table([table], path)
    elif path:
        write_edited(data, edits, path, reading.encoding, reading.named_columns)
    report(result, path)
    return result


def checked_path(output: str | Path, data: Data, inputs: list[Any]) -> Path:
    path = Path(output).expanduser()
    if path.suffix.lower() in READ_ONLY_SUFFIXES:
        raise InputError(f"{path}: {path.suffix} files can be read but not written. Write to .xlsx or .csv.")
    own_suffix = {"suffixes": [path.suffix.lower()]} if is_own_format(data, path) else {}
    check_output(path, inputs=[data, *inputs], **own_suffix)
    check_decisions_are_safe(path)
    return path


def with_index_of(data: Data, edits: Edits) -> pd.DataFrame:
    """A DataFrame gets its own index back."""
    table = edits.applied()
    if not isinstance(data, pd.DataFrame):
        return table
    return table.iloc[:, len(edits.frame.columns) - len(data.columns) :].set_axis(data.index[table.index])


def changes_of(source: TrainingSource, answers: np.ndarray, is_suggested: np.ndarray) -> pd.DataFrame:
    rows, labels = source.dataset, label_ids(source.dataset)
    names = answer_names(rows.features["label"].names)
    columns = {
        "row": source.other_columns.index,
        "text": column_values(rows, "text"),
        "label": names[labels],
        "new_label": names[answers.clip(UNDECIDED)],
        "by": np.where(is_suggested, "suggestion", "person"),
    }
    return pd.DataFrame(columns)[(answers != UNDECIDED) & (answers != labels)].reset_index(drop=True)


def report(result: CleanedData, path: Path | None) -> None:
    counts, changes = result.summary(), result.changes
    suggested = f", {counts['suggestions_applied']:,} given their suggestion" if counts["suggestions_applied"] else ""
    lines = [
        f"{f'Wrote {path} with' if path else 'The result has'} {counts['rows']:,} rows: "
        f"{counts['relabelled']:,} relabelled{suggested}, {counts['dropped']:,} dropped."
    ]
    kinds = changes[changes["new_label"] != ""].value_counts(["label", "new_label"])
    lines += [f"{count:,} from {old or 'no label'} to {new}" for (old, new), count in kinds[:LISTED_CHANGES].items()]
    if len(kinds) > LISTED_CHANGES:
        lines.append(f"{kinds[LISTED_CHANGES:].sum():,} between other classes")
    logger.info("\n  ".join(lines))
