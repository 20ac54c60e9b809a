"""The commands that follow an audit, with the user's own flags."""

import os
import re
import shlex
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.editing.copying import own_ending
from ..data.labelled import ReadingOptions
from .corrections import as_files

if TYPE_CHECKING:
    from .audit import Audit

CLEAN = "Write your data with the decisions applied"
AUDIT = "Start the next round, in which the model learns from your decisions"
TRAIN = "Train a classifier"
SOURCE_SETTINGS = ("sentences", "rating_scale", "neutral", "language", "answers", "vote")
AUDIT_ONLY = ("second_model", "thorough", "seed")
# Given once for each value. Other lists follow one flag.
REPEATED = ("text_column", "label_column")


def next_commands(audit: Audit, decisions: str) -> dict[str, str]:
    """By purpose, the commands that use the file `decisions`. For data in memory they are Python."""
    settings = {
        name: value
        for name, value in audit.settings.items()
        if name not in ("corrections", "probabilities") and value is not None and value is not False
    }
    for_reading = {*SOURCE_SETTINGS, *(entry.name for entry in fields(ReadingOptions))}
    reading = {name: value for name, value in settings.items() if name in for_reading}
    training = {name: value for name, value in settings.items() if name not in AUDIT_ONLY}
    if training.get("preset") == "fast":  # which in training means a CNN, and not a small encoder
        del training["preset"]
    stem = f"audit-{next_file_number(audit) + 1}"
    given = {"corrections": decisions}
    if all(map(fits_command_line, [audit.source, *settings.values()])) and audit.source is not None:
        commands = {
            CLEAN: command("clean", audit.source, reading | given | {"output": clean_name(audit.source)}),
            AUDIT: command(
                "audit", audit.source, settings | given | {"output": f"{stem}.csv", "report": f"{stem}.html"}
            ),
            TRAIN: command("train", audit.source, training | given | {"output_dir": "model"}),
        }
    else:
        commands = {
            CLEAN: call("clean_labels", reading | given) + ".table",
            AUDIT: call("audit_labels", settings | given) + f".save_report('{stem}.html')",
            TRAIN: call("train", training | given | {"output_dir": "model"}),
        }
    return commands


def next_file_number(audit: Audit) -> int:
    """The number of a decisions file that replaces none in this folder, and none of an earlier round."""
    given = [Path(file) for file in as_files(audit.settings.get("corrections")) if isinstance(file, str | Path)]
    names = (re.fullmatch(r"corrections(?:-(\d+))?", path.stem) for path in [*given, *Path().glob("corrections*")])
    tables = (re.fullmatch(r"audit-(\d+)", path.stem) for path in given)
    return 1 + max([bool(given), *(int(match[1] or 1) for match in (*names, *tables) if match)])


def next_file_name(audit: Audit) -> str:
    number = next_file_number(audit)
    return "corrections.csv" if number == 1 else f"corrections-{number}.csv"


def clean_name(source: str | Path) -> str:
    name, ending = Path(source).expanduser().absolute().name, own_ending(source) or ".csv"
    return f"{name[: -len(ending)] if name.lower().endswith(ending) else Path(name).stem}-clean{ending}"


def fits_command_line(value: Any) -> bool:
    return all(isinstance(item, str | Path | int | float) for item in as_list(value))


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def command(name: str, source: str | Path, settings: dict[str, Any]) -> str:
    words = ["noisysent", name, f"./{source}" if str(source).startswith("-") else str(source)]
    for setting, value in settings.items():
        flag, values = f"--{setting.replace('_', '-')}", list(map(str, as_list(value)))
        if value is True:
            words.append(flag)
        elif len(values) > 1 and setting not in REPEATED:
            words += [flag, *values]
        else:
            words += [word for one in values for word in ([f"{flag}={one}"] if one.startswith("-") else [flag, one])]
    return " ".join(map(quoted, words))


def quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    # Double quotes work in both cmd and PowerShell, but only single ones keep PowerShell from expanding a word.
    if re.search('[$`"%]', word):
        return "'" + word.replace("'", "''") + "'"
    return word if re.fullmatch(r"[\w./\\:=-]+", word) else f'"{word}"'


def call(function: str, settings: dict[str, Any]) -> str:
    """Tables are named after their setting, as the user's variables might be."""
    shown = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    arguments = [f"{name}={repr(value) if fits_command_line(value) else name}" for name, value in shown.items()]
    return f"{function}(data, {', '.join(arguments)})"
