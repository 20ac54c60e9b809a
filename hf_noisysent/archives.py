"""Opens the files inside zip archives, and names the errors that damaged compressed files raise."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import InputError

UNPACKING_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
# Not Zstandard, which some builds of Python lack.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


@contextmanager
def open_member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        member = archive.getinfo(name)
        if member.flag_bits & 1:
            raise InputError("the archive has a password. Unpack it first.")
        if member.compress_type not in ZIP_METHODS:
            raise InputError("the archive uses a rare method, such as Deflate64 or Zstandard. Unpack it first.")
        with archive.open(member) as stream:
            yield stream
