"""A short message in place of the many ways in which a model fails to load."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError, first_line


@contextmanager
def explain_missing_model(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load {name!r} from a folder or from the Hub: {first_line(error)}") from error
