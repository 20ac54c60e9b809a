"""What an audit found, as a table, a summary and a page."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.files.columns import column_key
from ..data.files.writing import beside_user_columns, check_output, replacing, write_table
from .audit_page import render_audit_page
from .corrections import as_files
from .decision_lines import DECISION_COLUMNS
from .safekeeping import check_decisions_are_safe


@dataclass
class Audit:
    """What an audit found.

    Attributes:
        table: row, text, label, suggested_label, score, flagged, spot_check, check_next and the data's other
            columns, worst first. With corrections, `decision` and `new_label` show the settled rows.
        noise_rate: The estimated share of wrong labels. Without a spot check it counts only the errors that a model
            can see, so the true share may be far higher.
        noise_interval: `[low, None]` until the spot check has been answered, and then a 95% interval.
        matrix: The estimated chance that a text of the row's class has the column's label.
        conflicts: For each text that occurs with different labels, its row numbers.
        workers: For crowd data, each worker's answers and reliability.
        checked_rows: How many rows a person has checked, in the spot check or outside it.
        spot_check_order: The spot check's row numbers, in the random order in which they should be answered.
        spot_check_answers: How many of the spot check's answers the figures rest on.
        confusions: From the spot check, the commonest errors: `label`, `true_label`, their `share` of all labels,
            and its 95% `interval`.
        notes: Whole sentences on what the figures cannot show, and on what to do about it.
        has_ratings: Whether the labels are ratings, so that `score` also reflects the size of an error.
        settings: The options that the audit was given, which the page's next commands repeat.
    """

    source: Any = field(repr=False)
    table: pd.DataFrame
    noise_rate: float
    noise_interval: list[Any]
    matrix: pd.DataFrame
    conflicts: list[list[int]]
    workers: pd.DataFrame | None
    checked_rows: int = 0
    spot_check_order: list[int] = field(default_factory=list)
    spot_check_answers: int = 0
    confusions: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_ratings: bool = False
    settings: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        # The table becomes a decisions file, in which the data's own `Decision` must not pass for a person's.
        if "decision_history" not in self.table:
            taken = set(map(column_key, DECISION_COLUMNS))
            self.table = beside_user_columns(self.table, [name for name in self.table if column_key(name) in taken])

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self.table),
            "flagged": int(self.table["flagged"].sum()),
            "checked_rows": self.checked_rows,
            "spot_check_answers": self.spot_check_answers,
            "noise_rate": round(self.noise_rate, 4),
            "noise_interval": [None if end is None else round(end, 4) for end in self.noise_interval],
            "confusions": self.confusions,
            "matrix": self.matrix.round(4).to_dict("index"),
            "conflicting_duplicates": len(self.conflicts),
            "notes": self.notes,
        } | ({} if self.workers is None else {"workers": self.workers.round(4).to_dict("records")})

    def findings(self) -> list[str]:
        """The summary in plain sentences."""
        low, high = self.noise_interval
        flagged = self.table[self.table["flagged"]]
        settled = (flagged["decision"] != "").sum() if "decision" in flagged else 0
        sentences = [
            f"{len(flagged):,} of {len(self.table):,} rows are flagged as suspects"
            + (f", and {settled:,} of those are settled." if settled else "."),
        ]
        if high is not None:
            sentences.append(
                f"About {self.noise_rate:.1%} of the labels are wrong (95% interval {low:.1%} to {high:.1%})."
            )
        else:
            sentences.append(
                f"At least {low:.0%} of the labels seem to be wrong."
                if low
                else "The labels alone do not show how many are wrong."
            )
        if self.conflicts:
            sentences.append(f"Texts that occur with different labels: {len(self.conflicts):,}.")
        return sentences + self.notes

    def save_table(self, path: str | Path) -> None:
        """Write the table. A file that holds decisions is not replaced, unless this audit has them all."""
        write_table([self.table], checked_table_path(path, self.source, self.settings))

    def save_report(self, path: str | Path) -> None:
        """Write one self-contained HTML page, on which a person decides on the rows."""
        with replacing(checked_report_path(path, self.source)) as scratch:
            scratch.write_text(render_audit_page(self), "utf-8")


def checked_table_path(path: str | Path, source: Any, settings: dict[str, Any]) -> Path:
    path, corrections = Path(path).expanduser(), as_files(settings.get("corrections"))
    check_output(path, inputs=[source, settings.get("answers"), settings.get("trusted_data"), *corrections])
    check_decisions_are_safe(path, corrections)
    return path


def checked_report_path(path: str | Path, source: Any) -> Path:
    path = Path(path).expanduser()
    check_output(path, [".html", ".htm"], inputs=[source])
    return path
