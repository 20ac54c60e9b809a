"""Timing and memory, each measurement in a fresh process."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import transformers

from hf_noisysent.models.hardware import describe_hardware
from hf_noisysent.reports.markdown import markdown_table


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The best of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def with_peak_memory(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    quieten()
    return job(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def isolated(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The job's result, and its process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_peak_memory, job, *arguments).result()


def quieten() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def show(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"\n## {title}\n\n{describe_hardware()}\n\n{markdown_table(header, rows)}", flush=True)
