"""The folder that a run writes: one run at a time, and a whole model or the one that was there."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..data.files.writing import check_folder
from ..errors import InputError
from ..training.checkpoints import checkpoint_to_resume, checkpoints_in

METRICS_FILE, CONFIG_FILE, LOCK_FILE = "metrics.json", "config.json", ".training.lock"
MODEL_FILES = (CONFIG_FILE, "adapter_config.json", "model.safetensors", "README.md", METRICS_FILE)
# What another kind of model may have left, and a loader would mix with the new files.
LEFTOVERS = ("added_tokens.json", "special_tokens_map.json", "vocab.txt", "vocab.json", "merges.txt", "*_netab.py")


@contextmanager
def claimed(folder: Path, overwrite: bool, resume: Any) -> Iterator[str | None]:
    """Keeps other runs out of `folder`, and gives the checkpoint to resume from, if any."""
    check_folder(folder)
    if os.environ.get("RANK", "0") != "0":
        yield checkpoint_to_start_from(folder, overwrite, resume)
        return
    is_new, lock = not folder.exists(), FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield checkpoint_to_start_from(folder, overwrite, resume)
    finally:
        lock.release()
        with suppress(OSError):
            (folder / LOCK_FILE).unlink(missing_ok=True)
            if is_new:
                folder.rmdir()  # only if nothing was written


def checkpoint_to_start_from(folder: Path, overwrite: bool, resume: Any) -> str | None:
    existing = [name for name in MODEL_FILES if (folder / name).exists()]
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {existing[0]}. Choose another folder, or pass --overwrite-output-dir."
        )
    checkpoint = checkpoint_to_resume(resume, str(folder)) if resume else None
    resumes_own = checkpoint is not None and Path(checkpoint).resolve().parent == folder.resolve()
    if checkpoints_in(folder) and not (resumes_own or overwrite):
        advice = "Choose another folder, or pass" if resume else "Pass --resume-from-checkpoint or"
        raise InputError(f"{folder} holds an unfinished run. {advice} --overwrite-output-dir.")
    return checkpoint


def remove_checkpoints(folder: str | Path) -> None:
    for checkpoint in checkpoints_in(folder):
        shutil.rmtree(checkpoint)


class ClearCheckpointsCallback(TrainerCallback):
    """Removes an earlier run's checkpoints once this one has shown, by taking a step, that it works."""

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.global_step == 1 and args.should_save:
            remove_checkpoints(args.output_dir)


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace those in `folder` only if the block ends well.

    The configuration goes first and comes back last, so even a kill in between leaves nothing that loads.
    """
    scratch = folder / "_finishing"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
        with ctrl_c_held_back():
            for pattern in (*MODEL_FILES, *LEFTOVERS) if (folder / CONFIG_FILE).exists() else MODEL_FILES:
                for old in folder.glob(pattern):
                    old.unlink()
            for new in sorted(scratch.iterdir(), key=lambda path: path.name == CONFIG_FILE):
                new.replace(folder / new.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def ctrl_c_held_back() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if heard:
        raise KeyboardInterrupt
