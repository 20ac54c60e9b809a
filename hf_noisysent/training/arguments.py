"""`TrainingArguments`, plus the settings for noisy labels."""

import os
from dataclasses import dataclass, fields
from typing import Any

import torch
from transformers import TrainingArguments

from ..errors import InputError
from ..methods import METHODS, check_method
from ..models.hardware import default_device, has_fast_bf16
from ..settings import setting


@dataclass
class NoisyLabelArguments(TrainingArguments):
    """Takes every `TrainingArguments` field. Those declared again here have another default."""

    _VALID_DICT_FIELDS = [*TrainingArguments._VALID_DICT_FIELDS, "method_kwargs", "class_weights"]  # noqa: RUF012

    method: str | None = setting(None, f"One of {', '.join(METHODS)}. By default, the one that suits the model.")
    method_kwargs: dict[str, Any] | str | None = setting(None, "The method's own options, as JSON.")
    smoothing: float | str = setting(0.0, "Label smoothing: lambda, below 1/classes, or LS1 to LS4.")
    warmup_epochs: float | None = setting(
        None, "Epochs of plain training before the method starts. By default, the method's share of the run."
    )
    class_weights: dict[str, float] | list[float] | str | None = setting(
        None, "'balanced', or a weight for each class, in order or by name."
    )
    lr_decay: float = setting(1.0, "Multiplies the learning rate every lr_decay_steps, on top of its schedule.")
    lr_decay_steps: int = setting(2000, "Steps between decays of the learning rate.")

    bf16: bool | None = setting(None, "Mixed precision. By default, on where the hardware has bfloat16.")
    train_sampling_strategy: str | None = setting(
        None,
        "random, sequential or group_by_length. By default, models that pay for padding group by length.",
    )
    resume_from_checkpoint: bool | str | None = setting(None, "A checkpoint, or true for the last whole one.")
    hub_strategy: str = setting("end", "When to push. By default, only the finished model.")
    restore_callback_states_from_checkpoint: bool = setting(True, "Resume callbacks, such as early stopping.")

    def __post_init__(self) -> None:
        if self.label_smoothing_factor:
            raise InputError(
                "Set `smoothing` in place of `label_smoothing_factor`: smoothing = label_smoothing_factor / classes."
            )
        for name in (
            "num_train_epochs",
            "per_device_train_batch_size",
            "gradient_accumulation_steps",
            "lr_decay_steps",
        ):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"The seed must be from 0 to 2**32 - 1, not {self.seed}.")
        if self.warmup_epochs is not None and self.warmup_epochs < 0:
            raise InputError(f"warmup_epochs cannot be negative: {self.warmup_epochs}.")
        if self.train_sampling_strategy not in (None, "random", "sequential", "group_by_length"):
            raise InputError("train_sampling_strategy must be random, sequential or group_by_length.")
        if hasattr(self.class_weights, "tolist"):
            self.class_weights = self.class_weights.tolist()  # type: ignore[union-attr]
        device = torch.device("cpu") if self.use_cpu else default_device()
        # bf16 and several ranks work on a processor only when it is asked for by name.
        self.use_cpu: bool = device.type == "cpu"
        if self.bf16 is None:
            self.bf16 = has_fast_bf16(device) and not self.fp16 and not launcher_sets_precision()
        super().__post_init__()
        if self.method is not None:
            check_method(self.method, self.method_options)

    @property
    def method_options(self) -> dict[str, Any]:
        if isinstance(self.method_kwargs, str):
            raise InputError("""method_kwargs must be a JSON object, such as '{"guard": false}'.""")
        return self.method_kwargs or {}


def launcher_sets_precision() -> bool:
    return os.environ.get("ACCELERATE_MIXED_PRECISION", "no") != "no"


def as_noisy_label_arguments(args: TrainingArguments | None) -> NoisyLabelArguments:
    """Stock arguments keep their values, and those of a subclass their extra fields."""
    if args is None or isinstance(args, NoisyLabelArguments):
        return args or NoisyLabelArguments()
    ours = NoisyLabelArguments(
        **{entry.name: getattr(args, entry.name) for entry in fields(TrainingArguments) if entry.init}
    )
    ours.__dict__.update(vars(args) | vars(ours))
    return ours
