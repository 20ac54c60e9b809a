"""Opens files, compressed or not, as bytes or as text."""

import codecs
import logging
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import TextIOWrapper
from pathlib import Path, PurePath
from typing import IO

import chardet
import fsspec

from ...archives import open_member
from ...errors import InputError
from .cells import MAX_CELL_CHARACTERS

logger = logging.getLogger(__name__)

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
LITTER = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini")
BYTES_TO_DETECT = 64 << 20
MIN_CONFIDENCE = 0.05  # chardet gives less than this to damaged UTF-8, and more to a real code page


@dataclass
class File:
    """A file on disk or in an archive. `name` is its own name, less any suffix of compression."""

    name: str
    open_bytes: Callable[[], AbstractContextManager[IO[bytes]]]
    given_encoding: str | None = None

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return python_encoding(self.given_encoding)
        with self.open_bytes() as stream:
            encoding = detect_encoding(stream.read(BYTES_TO_DETECT))
        if not encoding.startswith("utf"):
            logger.warning(f"{self.name} is read as {encoding} text. If that is wrong, give --encoding.")
        return encoding

    @contextmanager
    def open_text(self, newline: str = "") -> Iterator[IO[str]]:
        with self.open_bytes() as stream:
            yield TextIOWrapper(stream, self.encoding, newline=newline)

    @cached_property
    def beginning(self) -> str:
        with self.open_text() as text:
            return text.read(1 << 20)

    def lines(self) -> Iterator[str]:
        """With their ends. Among line feeds, a bare carriage return is part of a text."""
        is_old_mac = self.beginning.count("\r") > 2 * self.beginning.count("\n")
        with self.open_text("" if is_old_mac else "\n") as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_CELL_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_CELL_CHARACTERS:
                    raise InputError(f"line {number:,} is longer than the limit of {MAX_CELL_CHARACTERS:,} characters.")
                yield line


def detect_encoding(content: bytes) -> str:
    guess = chardet.detect(content, max_bytes=BYTES_TO_DETECT)
    is_other = guess["encoding"] not in (None, "ascii") and guess["confidence"] >= MIN_CONFIDENCE
    return python_encoding(str(guess["encoding"]) if is_other else "utf-8")


def python_encoding(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"--encoding {encoding} is not an encoding that Python knows.") from None
    return "utf-8-sig" if name == "utf-8" else name


def files_in(path: Path, encoding: str | None) -> list[File]:
    """The file itself, or the members of a zip archive."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    if compression == "zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and not is_litter(PurePath(name))]
        return [File(name, partial(open_member, path, name), encoding) for name in sorted(names)]
    # OpenFile, unlike fsspec.open, does not read brackets and stars in a name as patterns.
    opener = partial(fsspec.core.OpenFile, fsspec.filesystem("file"), str(path), compression=compression)
    return [File(path.stem if compression else path.name, opener, encoding)]


def is_litter(path: PurePath) -> bool:
    """Hidden files, and those that file managers and Excel leave."""
    return any(map(LITTER.fullmatch, path.parts))
