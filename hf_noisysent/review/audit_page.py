"""The audit as one HTML page that needs no network."""

import hashlib
import json
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from ..data.labelled import texts_of
from ..settings import public_name
from .corrections import DROP, DROPPED, MIN_SHARED_TEXTS, UNDECIDED
from .decision_lines import COLUMNS, history_of, read_lines
from .matching import matching_keys
from .next_steps import next_commands, next_file_number
from .spot_check import MIN_ANSWERS

if TYPE_CHECKING:
    from .audit import Audit

SCORE_BINS = 20
MAX_DETAIL_CHARACTERS = 500
OUR_COLUMNS = {*COLUMNS, "score", "flagged", "check_next"}
# In the order in which they run.
SCRIPTS = ("data", "decisions", "views", "rows", "list", "picker", "findings", "download", "upload", "controls")
FILE_MARK = "DECISIONS_FILE.csv"


def render_audit_page(audit: Audit) -> str:
    folder = files(__package__) / "page"
    templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates.get_template("audit.html.jinja").render(
        name=public_name(audit.source),
        summary=audit.summary(),
        findings=audit.findings(),
        histogram=np.histogram(audit.table["score"].dropna(), SCORE_BINS, (0, 1))[0].tolist(),
        data=page_data(audit),
        style=(folder / "audit.css").read_text("utf-8"),
        script="\n".join(['"use strict";', *((folder / f"{name}.js").read_text("utf-8") for name in SCRIPTS)]),
    )


def page_data(audit: Audit) -> dict[str, Any]:
    """Columns, and lists of places in them."""
    table, classes = audit.table.reset_index(drop=True), list(map(str, audit.matrix.index))
    ids, places_of = pd.Index(classes).get_indexer, pd.Index(table["row"]).get_indexer
    keys = matching_keys(texts_of(table["text"]))
    same_text = pd.factorize(keys)[0]
    conflicts = [places_of(rows) for rows in audit.conflicts]
    spot_check = pd.unique(np.append(places_of(audit.spot_check_order), marked(table, "spot_check")))
    commands = next_commands(audit, FILE_MARK)
    return {
        "classes": classes,
        "dropped": DROPPED,
        "key": hashlib.sha256(json.dumps([public_name(audit.source), classes]).encode()).hexdigest()[:12],
        "id": row_ids(table, keys),
        "row": table["row"].tolist(),
        "text": texts_of(table["text"]).tolist(),
        "label": ids(table["label"]).tolist(),
        "suggested": ids(table["suggested_label"]).tolist(),
        "score": table["score"].round(2).astype(object).where(table["score"].notna(), None).tolist(),
        "others": [
            [str(name), texts_of(column).str[:MAX_DETAIL_CHARACTERS].tolist()]
            for name, column in table.items()
            if name not in OUR_COLUMNS
        ],
        "hasRatings": audit.has_ratings,
        "spotCheck": spot_check.tolist(),
        "minAnswers": MIN_ANSWERS,
        "checkNext": np.setdiff1d(marked(table, "check_next"), spot_check).tolist(),
        "flagged": marked(table, "flagged").tolist(),
        "conflicts": sorted(int(place) for places in conflicts for place in places),
        "sameText": same_text.tolist(),
        "copies": copy_groups(same_text, conflicts),
        "settled": settled_rows(table, classes),
        "minSharedTexts": MIN_SHARED_TEXTS,
        "firstFileNumber": next_file_number(audit),
        "commands": {purpose: command.split(FILE_MARK) for purpose, command in commands.items()},
    }


def marked(table: pd.DataFrame, column: str) -> np.ndarray:
    return np.flatnonzero(table.get(column, []))


def row_ids(table: pd.DataFrame, keys: pd.Series) -> list[str]:
    """The names under which the browser keeps decisions. They outlast other rows and their order, but not a new
    label, a lost copy or another round's answer."""
    parts = pd.DataFrame({"key": keys, "label": table["label"]}).iloc[np.argsort(table["row"])]
    copies = parts.groupby(["key", "label"])["key"]
    parts = parts.assign(copy=copies.cumcount(), copies=copies.transform("size")).sort_index()
    hashes = pd.util.hash_pandas_object(parts.assign(history=table.get("decision_history", "")), index=False)
    return [f"{value:x}" for value in hashes]


def copy_groups(same_text: np.ndarray, conflicts: list[np.ndarray]) -> list[list[int]]:
    groups = same_text.copy()
    for places in conflicts:  # their texts may differ in case or punctuation
        groups[places] = groups[places[0]]
    copies = np.flatnonzero(np.bincount(groups)[groups] > 1)
    return [copies[members].tolist() for members in pd.Series(copies).groupby(groups[copies]).indices.values()]


def settled_rows(table: pd.DataFrame, classes: list[str]) -> list[Any]:
    if "decision_history" not in table:
        return []
    earlier, ids = table[table["decision_history"] != ""], {name: place for place, name in enumerate(classes)}
    return [
        [
            place,
            {
                "choice": DROP if line.decision == "drop" else ids.get(line.answer, UNDECIDED),
                "then": ids.get(line.label_then, UNDECIDED),
                "history": history_of(line.decision_history, line.place),
            },
        ]
        for place, line in zip(earlier.index.tolist(), read_lines(earlier).itertuples(), strict=True)
    ]
