"""A progress bar whose logs go to stderr with it, in one short line each."""

import sys
from typing import Any

from transformers import (
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

SHOWN = ("epoch", "loss", "clean_loss", "kept_share", "eval_loss", "eval_accuracy")


class BriefProgressCallback(ProgressCallback):
    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Any = None,
        **_: Any,
    ) -> None:
        shown = [f"{name} {value:.3g}" for key in SHOWN for name, value in logs.items() if name.split("/")[0] == key]
        if self.training_bar is not None and "train_loss" not in logs and logs.get("loss") != 0:
            self.training_bar.write(", ".join(shown), file=sys.stderr)


def show_progress(trainer: Trainer) -> None:
    """Replace the stock printers, which write to stdout."""
    for stock in (PrinterCallback, ProgressCallback):
        trainer.pop_callback(stock)
    if not trainer.args.disable_tqdm:
        trainer.add_callback(BriefProgressCallback())
