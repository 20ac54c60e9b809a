"""Helpers for the dataclasses of settings, whose fields are also the command line's flags."""

from dataclasses import field, fields
from typing import Any, TypeVar

Options = TypeVar("Options")


def setting(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


def take_options(kind: type[Options], given: dict[str, Any]) -> Options:
    """Build `kind` from the entries of `given` that are its fields, and remove them."""
    names = {entry.name for entry in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: given.pop(name) for name in names & set(given)})
