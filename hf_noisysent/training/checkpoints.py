"""Finds the last whole checkpoint, and turns Ctrl-C into one."""

import json
import logging
import signal
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from safetensors import SafetensorError, safe_open
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer import TRAINER_STATE_NAME

from ..errors import InputError

logger = logging.getLogger(__name__)


def checkpoints_in(folder: str | Path) -> list[Path]:
    """Newest first."""
    found = [path for path in Path(folder).glob("checkpoint-*") if path.name.partition("-")[2].isdigit()]
    return sorted(found, key=step_of, reverse=True)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.partition("-")[2])


def is_whole(checkpoint: Path) -> bool:
    """The trainer's state is written last, so a save that was cut short lacks it."""
    try:
        json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes())
        for weights in checkpoint.glob("*.safetensors"):
            safe_open(weights, "pt")
    except OSError, ValueError, SafetensorError:
        return False
    return all(map(zipfile.is_zipfile, checkpoint.glob("*.pt*")))


def checkpoint_to_resume(request: str | Path | bool, output_dir: str) -> str:
    candidates = checkpoints_in(output_dir) if request is True else [Path(str(request))]
    for checkpoint in candidates:
        if is_whole(checkpoint):
            return str(checkpoint)
        logger.warning(f"{checkpoint} is not a whole checkpoint.")
    raise InputError(f"There is no whole checkpoint to resume in {output_dir if request is True else request}.")


class InterruptCallback(TrainerCallback):
    """On Ctrl-C, finishes the step, saves a checkpoint and stops. A second Ctrl-C stops at once."""

    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator = accelerator
        self.has_progress = self.is_requested = self.is_stopping = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        self.has_progress = self.is_requested = self.is_stopping = False
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGINT, self.on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
        if self.is_requested:
            raise KeyboardInterrupt

    def on_signal(self, *_: Any) -> None:
        # Launchers pass the terminal's signal on, so each rank may hear one Ctrl-C twice.
        if not self.has_progress or (self.is_requested and self.accelerator.num_processes == 1):
            raise KeyboardInterrupt
        self.is_requested = True

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.has_progress = True

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.is_stopping = self.is_requested
        if self.accelerator.num_processes > 1:
            votes = torch.tensor(float(self.is_requested), device=args.device)
            self.is_stopping = bool(self.accelerator.reduce(votes, "sum"))
        control.should_save |= self.is_stopping

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.is_stopping:
            self.accelerator.wait_for_everyone()
            logger.warning(f"Stopped at step {state.global_step}. Go on with --resume-from-checkpoint.")
            raise KeyboardInterrupt
