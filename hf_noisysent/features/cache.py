"""Features that have been read before, in one SQLite file that several processes can share."""

import json
import logging
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.constants import HF_HOME
from xxhash import xxh3_128

from ..errors import InputError
from ..models.heads import linear_layers

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
DEFAULT_GIGABYTES = 4.0
LOCK_SECONDS = 60
# Of the file. The rest goes on keys, their index and pages that are not full.
FEATURES_SHARE = 0.85
DROP_OLDEST = "DELETE FROM features WHERE rowid = (SELECT min(rowid) FROM features)"
SIZE_PRAGMAS = ("page_count", "freelist_count", "page_size")
# Settings that the classes, the tokenizer or a trainer decide, and that no feature depends on.
INCIDENTAL_SETTINGS = ("label", "label2id", "_path", "_token_id", "_version", "use_cache", "problem_type", "_columns")


def cache_folder() -> Path:
    return Path(os.environ.get("NOISYSENT_CACHE_DIR") or Path(HF_HOME, "noisysent")).expanduser()


def cache_limit() -> int:
    """In bytes. Nothing is cached at 0."""
    value = os.environ.get("NOISYSENT_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return max(int(float(value) * 1e9), 0)
    except ValueError, OverflowError:
        raise InputError(f"NOISYSENT_CACHE_GB must be a number, not {value!r}.") from None


def fingerprint(model: Any, precision: str) -> bytes:
    """Equal for models that give the same features. Their last layer, which makes the classes, plays no part."""
    settings = {name: value for name, value in model.config.to_dict().items() if not name.endswith(INCIDENTAL_SETTINGS)}
    digest = xxh3_128(json.dumps([FORMAT_VERSION, precision, settings], sort_keys=True, default=str).encode())
    last_layer = set(linear_layers(model)[-1].parameters())
    for weight in model.parameters():
        if weight not in last_layer:
            digest.update(weight.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.digest()


class FeatureCache:
    """Features by a digest of the model and the tokens. The tokens stand for the text, the prompt and the limit.

    One object serves one reading. If that is larger than the cache, only its first rows are stored: its last ones
    would push those out, and the next reading would then push out each row just before it was needed.

    A cache that cannot be used, as on a full disk, is reported once and then left alone.
    """

    def __init__(self, model_fingerprint: bytes) -> None:
        self.prefix, self.limit, self.path = model_fingerprint, cache_limit(), cache_folder() / "features.sqlite"
        self.found, self.room = 0, FEATURES_SHARE * self.limit

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        def look_up(database: sqlite3.Connection) -> list[bytes | None]:
            query = "SELECT (SELECT value FROM features WHERE key = ?)"
            return [database.execute(query, [self.prefix + key]).fetchone()[0] for key in keys]

        values = self.transact(look_up) or [None] * len(keys)
        sizes = [len(value) for value in values if value is not None]
        self.found, self.room = self.found + len(sizes), self.room - sum(sizes)
        return values

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """Store those of `entries` that this reading has room for, and drop the oldest ones past the limit."""

        def store(database: sqlite3.Connection) -> None:
            for key, value in entries.items():
                self.room -= len(value)
                if self.room < 0:
                    return
                database.execute("INSERT OR IGNORE INTO features VALUES (?, ?)", [self.prefix + key, value])
                while used_bytes(database) > self.limit and database.execute(DROP_OLDEST).rowcount:
                    pass

        if entries and self.room > 0:
            self.transact(store)

    def transact(self, work: Callable[[sqlite3.Connection], Any]) -> Any:
        if not self.limit:
            return None
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, value BLOB)")
                return work(database)
        except (sqlite3.Error, OSError) as error:
            logger.warning(f"Going on without the feature cache ({error}). It is safe to delete {self.path}.")
            self.limit = 0
            return None


def used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in SIZE_PRAGMAS)
    return int((pages - free) * size)
