"""Helpers for the dataclasses of settings, whose fields are also the command line's flags."""

from collections.abc import Collection
from dataclasses import field, fields
from pathlib import Path
from typing import Any

from .errors import InputError


def setting(default: Any, description: str, repeatable: bool = False) -> Any:
    """A `repeatable` flag takes one value each time that it is given."""
    return field(default=default, metadata={"help": description, "repeatable": repeatable})


def take_options[Options](kind: type[Options], given: dict[str, Any]) -> Options:
    """Build `kind` from the entries of `given` that are its fields, and remove them."""
    names = {entry.name for entry in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: given.pop(name) for name in names & set(given)})


def refuse_unknown(names: Collection[str]) -> None:
    if names:
        raise InputError(f"There is no setting {min(names)!r}.")


def only_options[Options](kind: type[Options], given: dict[str, Any]) -> Options:
    """Build `kind` from all of `given`."""
    options = take_options(kind, rest := dict(given))
    refuse_unknown(rest)
    return options


def public_name(source: object) -> str:
    """A name for cards and results, without the folders of a local path."""
    if not isinstance(source, str | Path):
        return "a table in memory"
    path = Path(source).expanduser()
    return path.resolve().name if path.exists() or path.is_absolute() else str(source)
