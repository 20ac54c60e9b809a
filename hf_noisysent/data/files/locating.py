"""Works out what a DATA argument is (file, folder, Hub data set, table), and reads its splits."""

import logging
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import datasets
import pandas as pd
from datasets import Dataset, DatasetDict

from ...errors import InputError
from .opening import COMPRESSIONS, detect_encoding, is_litter, python_encoding
from .tables import (
    MAX_ROWS,
    TABLE_SUFFIXES,
    frame_from_arrow,
    is_table,
    naming_the_file,
    read_table,
    table_chunks,
    with_named_index,
)

logger = logging.getLogger(__name__)

type Data = str | Path | Dataset | DatasetDict | pd.DataFrame

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "test": "test",
}
FILE_SUFFIXES = {*TABLE_SUFFIXES, *COMPRESSIONS}
SHARD = re.compile(r"(?:^|[-_])\d{4,}(?:-of-(\d+)(?:-\w+)?)?$")
HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?")


def read_splits(data: Data, encoding: str | None = None, names: Collection[str] = ()) -> dict[str, pd.DataFrame]:
    """The raw rows of each split. Data without splits is all `train`. `names` are as for `read_table`."""
    if isinstance(data, pd.DataFrame | Dataset) and len(data) > MAX_ROWS:
        raise InputError(f"The data has {len(data):,} rows, and at most {MAX_ROWS:,} are supported.")
    if isinstance(data, pd.DataFrame):
        frame = with_named_index(data).rename(columns=str)
        if frame.columns.has_duplicates:
            raise InputError(f"Two columns are called {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
        return {"train": frame}
    if isinstance(data, Dataset):
        return {"train": frame_from_arrow(data.with_format("arrow")[:])}
    if isinstance(data, DatasetDict):
        return {SPLIT_NAMES.get(str(name), str(name)): read_splits(split)["train"] for name, split in data.items()}
    path = Path(data).expanduser()
    if path.is_dir():
        return read_folder(path, encoding, names)
    if path.is_file():
        return {"train": read_table(path, encoding, names)}
    hub_name = HUB_NAME.fullmatch(str(data))
    if not hub_name or path.suffix.lower() in FILE_SUFFIXES:
        raise InputError(f"{data} is not a file, a folder, a corpus or a Hub data set (owner/name).")
    try:
        return read_splits(datasets.load_dataset(*hub_name.groups()))
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{data} is not a file or folder, and did not load from the Hub: {cause}") from error


def pick_split(splits: dict[str, pd.DataFrame], wanted: str) -> pd.DataFrame:
    if wanted not in splits and len(splits) > 1:
        raise InputError(f"The data has no {wanted} split, only {', '.join(splits)}.")
    return splits[wanted] if wanted in splits else next(iter(splits.values()))


def read_chunks(
    data: Data, split: str, encoding: str | None = None, names: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """One split's raw rows. Files are streamed."""
    if isinstance(data, str | Path) and Path(data).expanduser().is_file():
        yield from table_chunks(Path(data).expanduser(), encoding, names)
    else:
        yield pick_split(read_splits(data, encoding, names), split)


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    return [path for path in sorted(folder.glob(pattern)) if not is_litter(path.relative_to(folder))]


def read_folder(folder: Path, encoding: str | None, names: Collection[str]) -> dict[str, pd.DataFrame]:
    if (folder / "dataset_dict.json").exists() or (folder / "state.json").exists():
        return read_splits(datasets.load_from_disk(str(folder)))
    if splits := split_paths(folder):
        return {split: read_parts(paths, encoding, names) for split, paths in splits.items()}
    subfolders = [path for path in visible(folder) if path.is_dir()]
    # A data set downloaded from the Hub keeps its splits in `data`, or in a folder for each configuration.
    holders = [path for path in subfolders if holds_only_tables(path)]
    tables = [path for path in visible(folder) if is_table(path)]
    if len(holders) > 1 or (holders and any(map(is_stored_table, tables))):
        raise InputError(f"{folder} has tables in several places, such as {holders[-1]}. Name one folder or file.")
    if holders:
        return read_folder(holders[0], encoding, names)
    rows = [
        (read_document(file, encoding), subfolder.name, file.relative_to(folder).as_posix())
        for subfolder in subfolders
        for file in visible(subfolder, "**/*")
        if file.is_file()
    ]
    if rows:
        return {"train": pd.DataFrame(rows, columns=["text", "label", "file"])}
    if len(tables) == 1 or (tables and all(SHARD.search(path.name.split(".")[0]) for path in tables)):
        return {"train": read_parts(tables, encoding, names)}
    raise InputError(f"{folder} holds neither a folder of texts for each class nor a train file. Name one file.")


def read_parts(paths: list[Path], encoding: str | None, names: Collection[str]) -> pd.DataFrame:
    logger.info(f"Reading {paths[0]}" + (f" and {len(paths) - 1:,} more shards." if len(paths) > 1 else "."))
    return pd.concat([read_splits(path, encoding, names)["train"] for path in paths], ignore_index=True)


def holds_only_tables(folder: Path) -> bool:
    files = (path for path in folder.glob("**/*") if path.is_file() and not is_litter(path.relative_to(folder)))
    kinds = [is_stored_table(path) for path in islice(files, 20) if path.suffix != ".md"]
    return bool(kinds) and all(kinds)


def is_stored_table(path: Path) -> bool:
    return is_table(path) and ".txt" not in map(str.lower, path.suffixes)


def split_paths(folder: Path) -> dict[str, list[Path]]:
    """The file, the folder or the shards of each split, as in `test.csv` and `train-00000-of-00002.parquet`."""
    splits: dict[str, list[Path]] = {}
    for path in visible(folder):
        if split := SPLIT_NAMES.get(SHARD.sub("", path.name.split(".")[0]).lower()):
            splits.setdefault(split, []).append(path)
    for split, paths in splits.items():
        shards = [SHARD.search(path.name.split(".")[0]) for path in paths]
        if len(paths) > 1 and not (all(shards) and len({path.suffix for path in paths}) == 1):
            raise InputError(f"Both {paths[0]} and {paths[1]} could be the {split} split. Name one file.")
        if shards[0] and shards[0][1] and int(shards[0][1]) != len(paths):
            raise InputError(f"{folder} holds {len(paths)} of the {int(shards[0][1])} files of the {split} split.")
    # A lone folder called `test` or `dev` is more likely a class.
    is_class = len(splits) == 1 and "train" not in splits and next(iter(splits.values()))[0].is_dir()
    return {} if is_class else splits


def read_document(path: Path, encoding: str | None) -> str:
    with naming_the_file(path, encoding):
        content = path.read_bytes()
        return content.decode(python_encoding(encoding) if encoding else detect_encoding(content)).strip()
