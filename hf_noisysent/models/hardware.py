"""Which processor or GPU a job runs on, and what it can do."""

import ctypes
import os
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any

import numpy as np
import torch

from ..errors import InputError

Device = str | torch.device | None

CPU = torch.device("cpu")
CHOSEN_DEVICE: ContextVar[torch.device | None] = ContextVar("device", default=None)
# Only CUDA has a class of error for this.
OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")


def found_gpu() -> torch.device | None:
    return torch.accelerator.current_accelerator(check_available=True)


def default_device() -> torch.device:
    """The device that the running job was given or, failing that, a GPU if there is one."""
    device = CHOSEN_DEVICE.get() or found_gpu() or CPU
    if device.type == "cuda" and is_launched():
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count())
    return device


def is_launched() -> bool:
    return os.environ.get("LOCAL_RANK", "-1") != "-1"


def available_devices() -> list[str]:
    gpu = found_gpu()
    if gpu is None:
        return ["cpu"]
    return ["cpu", gpu.type, *(f"{gpu.type}:{index}" for index in range(torch.accelerator.device_count()))]


@contextmanager
def using_device(name: Device) -> Iterator[None]:
    """Inside the block, every model that we load or train goes on this device. None changes nothing."""
    if name is None:
        yield
        return
    if str(name).lower() not in available_devices():
        raise InputError(f"There is no device {str(name)!r} here. Choose from {', '.join(available_devices())}.")
    device = torch.device(str(name).lower())
    if device.index is not None and is_launched():
        raise InputError(f"The launcher gives each process its own GPU, so the device cannot be {device}.")
    token = CHOSEN_DEVICE.set(device)
    try:
        # accelerate moves tensors to "cuda", which means whichever GPU is current.
        with torch.cuda.device(device.index) if device.type == "cuda" and device.index is not None else nullcontext():
            yield
    finally:
        CHOSEN_DEVICE.reset(token)


def takes_device[Result](job: Callable[..., Result]) -> Callable[..., Result]:
    """Gives `job` the option `device`. The `Trainer`'s `use_cpu` then covers the whole job too."""

    @wraps(job)
    def on_device(*arguments: Any, device: Device = None, **options: Any) -> Result:
        with using_device("cpu" if options.get("use_cpu") else device):
            return job(*arguments, **options)

    return on_device


def devices_for(workers: int) -> list[str]:
    """A device for each worker. They take the GPUs in turn, unless the job was given one of them."""
    device = default_device()
    if device.type != "cuda" or device.index is not None:
        return [str(device)] * workers
    return [f"cuda:{worker % torch.accelerator.device_count()}" for worker in range(workers)]


def has_fast_bf16(device: torch.device) -> bool:
    """Whether bfloat16 beats float32. It loses where it is emulated, and on an Intel processor without AMX."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    is_intel = "Intel" in capabilities.get("cpu_name", "")
    return device.type == "cpu" and bool(capabilities.get("amx_bf16" if is_intel else "avx512_bf16"))


def has_vnni() -> bool:
    """Whether the processor has instructions for dot products of 8-bit integers."""
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx_vnni", "avx512_vnni"))


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that is faster than float32 on `device`, if there is one."""
    return torch.bfloat16 if has_fast_bf16(device) else torch.float16 if device.type == "cuda" else None


def within_memory(read: Callable[[np.ndarray], torch.Tensor], rows: np.ndarray) -> torch.Tensor:
    """`read(rows)` or, if that runs out of memory, the same half by half."""
    try:
        return read(rows)
    except RuntimeError as error:
        if not OUT_OF_MEMORY.search(str(error)):
            raise
    # Outside the handler, whose traceback would keep the failed pass's tensors alive.
    if len(rows) == 1:
        raise InputError("There is too little memory to read one text. Shorten it, or choose another --device.")
    return torch.cat([within_memory(read, half) for half in np.array_split(rows, 2)])


def release_free_memory() -> None:
    """Tensors of many sizes leave gaps in glibc's heap, and it keeps their pages until it is asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def describe_hardware() -> str:
    device = default_device()
    if device.type != "cpu":
        return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    name = torch.cpu.get_capabilities().get("cpu_name", "processor")
    return f"{name}, {torch.get_num_threads()} thread(s), {'with' if has_fast_bf16(device) else 'no'} bf16"
