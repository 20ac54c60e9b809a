"""A comparison's results.json, which never mixes runs that were made from different things."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from ..data.files.writing import replacing
from ..data.rows import class_counts, column_values, label_ids
from ..errors import InputError
from ..models.linear import BASELINES
from ..models.options import CNN_MODELS
from ..settings import public_name
from .comparison_grid import Cell
from .options import PLACES, public_settings
from .preparation import RunData

RESULTS_FILE = "results.json"
FORMAT_VERSION = 2
NO_EFFECT_ON_RESULTS = ("disable_tqdm", "hub_token", "report_to")
# These mean the same even where a folder has their name.
KEYWORDS = (*CNN_MODELS, *BASELINES, "random")


def earlier_results(path: Path, options: dict[str, Any], systems: dict[str, Any]) -> dict[str, Any]:
    """What is already in the folder. Runs made with other settings are never mixed in."""
    shared = {name: value for name, value in options.items() if name not in NO_EFFECT_ON_RESULTS}
    settings = json.loads(json.dumps(public_settings(shared), default=str))
    systems = {name: public_settings(own) for name, own in systems.items()}
    if not path.exists() and path.with_name("README.md").exists():
        raise InputError(f"{path.parent} has a README.md that the report would replace. Choose another --output-dir.")
    results = {"format_version": FORMAT_VERSION, "settings": settings, "systems": {}, "data": {}, "runs": []}
    if path.exists():
        try:
            results = json.loads(path.read_bytes())
            old = results["settings"] | results["systems"]
        except ValueError, KeyError, TypeError:
            raise InputError(f"{path} does not hold a comparison. Choose another --output-dir.") from None
        new = settings | results["systems"] | {name: systems[name] for name in results["systems"] if name in systems}
        if changed := sorted(name for name in old | new if old.get(name) != new.get(name)):
            raise InputError(f"{path} was made with another {', '.join(changed)}. Choose another --output-dir.")
    results["systems"] = results["systems"] | systems
    return results


def record_data(results: dict[str, Any], source: Any, data: RunData) -> None:
    digest = hashlib.sha256()
    counts = {}
    for split, rows in ({"train": data.train} | data.evaluation).items():
        digest.update(pd.util.hash_pandas_object(column_values(rows, "text")).to_numpy().tobytes())
        digest.update(label_ids(rows).tobytes())
        counts[split] = dict(zip(data.label_names, class_counts(rows), strict=True))
    entry = {"digest": digest.hexdigest()[:16], "counts": counts}
    if results["data"].setdefault(public_name(source), entry) != entry:
        raise InputError(f"{data.name} has changed since the earlier runs. Choose another --output-dir.")


def record_files(results: dict[str, Any], cells: list[Cell], shared: dict[str, Any]) -> None:
    """Results name a model or file without its folder, so only a checksum tells `v1/model` from `v2/model`."""
    sources: dict[str, dict[str, None]] = {}
    for cell in cells:
        for setting, value in cell.settings(shared).items():
            if setting.endswith(PLACES):
                owner = f" of the system {cell.system}" if setting in cell.options else ""
                for source in value if isinstance(value, list) else [value]:
                    if isinstance(source, str | Path) and source not in KEYWORDS:
                        sources.setdefault(f"{setting} {public_name(source)}{owner}", {})[str(source)] = None
    for name, paths in sources.items():
        found = " ".join(checksum(Path(path).expanduser()) for path in paths)
        if results.setdefault("checksums", {}).setdefault(name, found) != found:
            raise InputError(f"The earlier runs used another {name}, or it has changed. Choose another --output-dir.")


def checksum(path: Path) -> str:
    """Of a file, or of the files at the top of a folder, less its card."""
    if not path.exists():
        return "not a local path"
    digest = xxhash.xxh3_64()
    for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
        if file.is_file() and file.name != "README.md":
            with file.open("rb") as content:
                while block := content.read(2**20):
                    digest.update(block)
    return digest.hexdigest()


def save_results(results: dict[str, Any], folder: Path) -> None:
    """One run a line, so that the file reads and diffs well."""
    head = json.dumps({key: value for key, value in results.items() if key != "runs"}, indent=1)
    runs = ",\n".join(f"  {json.dumps(run)}" for run in results["runs"])
    with replacing(folder / RESULTS_FILE) as scratch:
        scratch.write_text(f'{head[:-2]},\n "runs": [\n{runs}\n ]\n}}\n', encoding="utf-8")
