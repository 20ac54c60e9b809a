"""The part of a checkpoint that the stock `Trainer` does not write."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError

METHOD_STATE, METHOD_WEIGHTS, TARGETS = "method.json", "method.safetensors", "targets.safetensors"
FORMAT_VERSION = 2


@dataclass
class MethodState:
    """The defaults describe a checkpoint of the stock `Trainer`. Format 1 knew nothing of the data."""

    method: str = "ce"
    warmup_steps: int = 0
    data_digest: str | None = None
    label_names: list[str] = field(default_factory=list)
    format_version: int = 1

    @classmethod
    def load(cls, checkpoint: str | Path) -> MethodState:
        stored, config = (read_json(Path(checkpoint, name)) for name in (METHOD_STATE, "config.json"))
        if stored.get("format_version", 1) > FORMAT_VERSION:
            raise InputError(f"{checkpoint} was made by a newer release. Upgrade hf-noisysent.")
        stored.pop("is_finished", None)
        names = sorted(config.get("id2label", {}).items(), key=lambda entry: int(entry[0]))
        stored.setdefault("label_names", [name for _, name in names])
        return cls(**stored)

    def save(self, checkpoint: Path) -> None:
        (checkpoint / METHOD_STATE).write_text(json.dumps(asdict(self)))

    def check_resumable_as(self, now: MethodState, checkpoint: str) -> None:
        if self.method != now.method:
            raise InputError(f"{checkpoint} was made with the method {self.method}, not {now.method}.")
        are_named = self.label_names not in ([], [f"LABEL_{label}" for label in range(len(now.label_names))])
        if are_named and self.label_names != now.label_names:
            raise InputError(
                f"{checkpoint} was made with other data: its classes are {self.label_names}, not {now.label_names}."
            )
        if self.data_digest not in (None, now.data_digest):
            raise InputError(
                f"{checkpoint} was made with other data: rows, labels or the tokenizer have changed since. "
                "Resume with the data as it was, or start a new run."
            )


def read_json(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.exists() else {}
