"""Timing and memory, and the texts to time with."""

import json
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers

from hf_noisysent import load_corpus, predict
from hf_noisysent.models.hardware import default_device, describe_hardware, has_fast_bf16
from hf_noisysent.reports.markdown import markdown_table

SCRATCH = tempfile.TemporaryDirectory()
QUIET = {"output_dir": SCRATCH.name, "save_strategy": "no", "disable_tqdm": True}


def seconds(work: Callable[..., Any], *arguments: Any, repeats: int = 1, **named: Any) -> float:
    """The best of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments, **named)
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def with_peak_memory(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    quieten()
    result = job(*arguments)
    # Linux's own count: getrusage would include the parent's peak.
    return result, int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def isolated(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The job's result from a fresh process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_peak_memory, job, *arguments).result()


@cache
def peak_throughput(bf16: bool) -> float:
    """Operations a second in a large matrix product."""
    dtype = torch.bfloat16 if bf16 and has_fast_bf16(default_device()) else torch.float32
    matrix = torch.randn(2048, 2048, dtype=dtype, device=default_device())
    return 2 * 2048**3 / seconds(torch.mm, matrix, matrix, repeats=8)


@cache
def sample_texts(kind: str) -> list[str]:
    """Tweets, or whole film reviews."""
    if kind == "tweets":
        return list(load_corpus("tse")["train"]["text"])
    return load_corpus("movie-noisy")["train"].to_pandas().groupby("group")["text"].agg(" ".join).tolist()


def predict_file(model: str | Path, texts: list[str]) -> None:
    """What `noisysent predict` does after its imports: it loads the model, reads a file and writes another."""
    path = Path(SCRATCH.name, "texts.csv")
    pd.DataFrame({"text": texts}).to_csv(path, index=False)
    predict(model, path, path.with_name("predictions.csv"))


def record_once(path: Path, name: dict[str, str], measure: Callable[[], dict[str, Any]]) -> None:
    """Adds a line to the results, unless one of them has this name."""
    earlier = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    if not any(name.items() <= run.items() for run in earlier):
        run = json.loads(json.dumps(name | measure()), parse_float=lambda text: round(float(text), 4))
        with path.open("a") as file:
            print(json.dumps(run), file=file)


def quieten() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def show(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"\n## {title}\n\n{describe_hardware()}\n\n{markdown_table(header, rows)}", flush=True)
