"""The defaults that suit a training run to its processor or GPU."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from transformers import TrainingArguments

from ..models.hardware import CPU, default_device, half_precision, is_launched
from ..settings import setting


@dataclass
class DeviceArguments(TrainingArguments):
    """`TrainingArguments` for one device a process, in the fastest precision that it has."""

    bf16: bool | None = setting(None, "Mixed precision. By default, on where the hardware has fast bfloat16.")
    fp16: bool | None = setting(None, "Mixed precision. By default, on for an NVIDIA card without bfloat16.")
    logging_nan_inf_filter: bool = setting(False, "Hide losses that are not finite. It makes each step wait for a GPU.")

    def __post_init__(self) -> None:
        device = CPU if self.use_cpu else default_device()
        # bf16 and several ranks work on a processor only when it is asked for by name.
        self.use_cpu: bool = device.type == "cpu"
        is_open = self.bf16 is None and not self.fp16 and os.environ.get("ACCELERATE_MIXED_PRECISION", "no") == "no"
        precision = half_precision(device) if is_open else None
        self.bf16 = self.bf16 or precision == torch.bfloat16
        self.fp16 = precision == torch.float16 if self.fp16 is None else self.fp16
        if self.accelerator_config is None and device.type not in ("cpu", "mps"):
            self.accelerator_config: Any = {"non_blocking": True}
        self.chosen_gpu = device if device.type == "cuda" and device.index and not is_launched() else None
        super().__post_init__()
        if self.chosen_gpu:
            torch.cuda.set_device(self.chosen_gpu)  # transformers has just made the first one current

    @property
    def device(self) -> torch.device:
        first = super().device  # which also sets up accelerate
        return self.chosen_gpu or first

    @property
    def n_gpu(self) -> int:
        """More would mean `DataParallel`: a larger batch, fewer steps and no mixed precision."""
        return int(min(super().n_gpu, 1))


def without_hub_kernels(model: Any) -> None:
    """`from_pretrained` turns them on unasked, and on a GPU `model.train()` then downloads their code."""
    for module in model.modules():
        if getattr(module, "use_kernels", False) and getattr(module, "kernel_config", None) is None:
            module.use_kernels = False
