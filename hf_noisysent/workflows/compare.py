"""Runs a grid of trainings, keeping each result as it comes, and writes the report."""

import json
import logging
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import torch
import transformers
from tqdm.auto import tqdm

from ..data.files.writing import check_folder
from ..data.rows import column_values, label_ids, labelled_rows
from ..data.splits import stratified_subset
from ..errors import InputError
from ..methods.losses import resolve_smoothing
from ..metrics.scores import project_features
from ..models.encoder.choice import with_chosen_encoder
from ..models.hardware import describe_hardware, devices_for, takes_device, using_device
from ..models.hub import explain_missing_model
from ..models.linear import BASELINES
from ..models.loading import family_of
from ..models.options import AUTO, DEFAULT_ENCODER, ModelOptions
from ..reports.comparison import write_report
from ..settings import take_options
from .comparison_grid import Cell, GridOptions, distinct, expand_grid
from .comparison_results import RESULTS_FILE, earlier_results, record_data, record_files, save_results
from .distillation import with_teacher_labels
from .fitting import Job, build_trainer, train_in_scratch, trained_classifier
from .preparation import RunData, prepare_data
from .scoring import score_splits

logger = logging.getLogger(__name__)

PROJECTED_ROWS = 500
FOR_LIFE = ExitStack()  # what a worker process enters and never leaves


@takes_device
def compare(data: Any, output_dir: str | Path, **options: Any) -> dict[str, Any]:
    """Train each combination, and write results.json, README.md and plots. Run it again to resume.

    Args:
        data: One DATA argument, or a list of them.
        output_dir: Where the results go. No models are kept.
        options: The fields of `GridOptions`, and any setting of `train` but `preset` and `all_rows`.
    """
    grid, folder = take_options(GridOptions, options), Path(output_dir).expanduser()
    sources = data if isinstance(data, list) else [data]
    check_folder(folder)
    if options.get("push_to_hub"):
        raise InputError("A comparison keeps no models, so it has nothing to push.")
    cells = expand_grid(sources, grid, options)
    results = earlier_results(folder / RESULTS_FILE, options, grid.systems or {})
    for source in sources:
        rows = checked_data(source, options, [cell for cell in cells if cell.data is source])
        record_data(results, source, rows)
        if open_cells := [cell for cell in cells if cell.data is source and cell.model == AUTO]:
            encoder = default_encoder(open_cells, options, rows, results["runs"])
            cells = distinct([cell.with_encoder(encoder) if cell.data is source else cell for cell in cells])
    record_files(results, cells, options)
    done = [{key: run[key] for key in cells[0].identity} for run in results["runs"] if cells]
    waiting = [cell for cell in cells if cell.identity not in done]
    if results.get("format_version") == 1:
        waiting = [as_format_1(cell, options) for cell in waiting]
    save_results(results, folder)
    finished = run_cells(waiting, options, grid)
    for run in tqdm(
        finished, "Runs", len(cells), initial=len(cells) - len(waiting), disable=options.get("disable_tqdm")
    ):
        results["runs"].append(run)
        save_results(results, folder)
    order = [cell.identity for cell in cells]
    results["runs"].sort(
        key=lambda run: next((i for i, cell in enumerate(order) if cell.items() <= run.items()), len(order))
    )
    save_results(results, folder)
    write_report(results, folder)
    logger.info(f"Wrote the scores of {len(results['runs']):,} runs to {folder}, as {RESULTS_FILE} and README.md.")
    return results


def checked_data(source: Any, options: dict[str, Any], cells: list[Cell]) -> RunData:
    """Read the data and check each run's settings, so that no mistake waits for its turn."""
    data = prepare_data(source, Job.from_options(options).data)
    if not data.evaluation:
        raise InputError(f"{data.name} is too small to hold out rows to score on. Give --test-data.")
    for cell in cells:
        if cell.seed == 0:
            Job.from_options(cell.settings(options))
            resolve_smoothing(cell.smoothing, len(data.label_names))
            if not 0 <= cell.noise_rate <= 1:
                raise InputError(f"A noise rate must be between 0 and 1, not {cell.noise_rate}.")
    return data


def default_encoder(cells: list[Cell], options: dict[str, Any], data: RunData, runs: list[dict[str, Any]]) -> str:
    """One encoder for all of a data set's runs. A stored comparison may have begun with RoBERTa, and keeps it."""
    begun = [cell.with_encoder(DEFAULT_ENCODER).identity for cell in cells]
    if any(identity.items() <= run.items() for identity in begun for run in runs):
        return DEFAULT_ENCODER
    prompt = min({cell.settings(options).get("prompt") or "none" for cell in cells} - {"none"}, default=None)
    return with_chosen_encoder(ModelOptions(prompt=prompt), data.label_names, column_values(data.train, "text")).model


def as_format_1(cell: Cell, options: dict[str, Any]) -> Cell:
    """That format gave ModernBERT no prompt, and later runs must be comparable with its own."""
    model = ModelOptions(model=cell.model).model
    if cell.is_baseline or not family_of(model).is_encoder or cell.settings(options).get("prompt"):
        return cell
    with explain_missing_model(model):
        kind = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False).model_type
    return replace(cell, options=cell.options | {"prompt": "none"}) if kind == "modernbert" else cell


def run_cells(cells: list[Cell], options: dict[str, Any], grid: GridOptions) -> Iterator[dict[str, Any]]:
    if grid.workers == 1 or len(cells) < 2:
        yield from (run_cell(cell, options, grid.projection) for cell in cells)
        return
    threads = max(torch.get_num_threads() // grid.workers, 1)
    context = multiprocessing.get_context("spawn")
    devices = context.SimpleQueue()
    for device in devices_for(grid.workers):
        devices.put(device)
    pool = ProcessPoolExecutor(grid.workers, context, start_worker, (threads, devices))
    try:
        jobs = [pool.submit(run_cell, cell, options, grid.projection) for cell in cells]
        yield from (job.result() for job in as_completed(jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def start_worker(threads: int, devices: SimpleQueue[str]) -> None:
    FOR_LIFE.enter_context(using_device(devices.get()))
    torch.set_num_threads(threads)
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.disable(logging.WARNING)  # the main process has reported on the data already


def run_cell(cell: Cell, options: dict[str, Any], projection: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        job = Job.from_options(cell.settings(options) | {"output_dir": scratch, "disable_tqdm": True})
        data = prepare_data(cell.data, job.data, cell.seed)
        start = time.perf_counter()
        if cell.is_baseline:
            rows = labelled_rows(data.train)
            model = BASELINES[cell.model](column_values(rows, "text").tolist(), label_ids(rows), len(data.label_names))
            result = {"method": cell.model, "scores": score_splits(model, data)}
        else:
            result = train_cell(job, data, projection, keeps_points=cell.seed == 0)
    timing = {"seconds": round(time.perf_counter() - start, 1), "hardware": describe_hardware()}
    return cell.identity | rounded(result) | timing


def train_cell(job: Job, data: RunData, projection: bool, keeps_points: bool) -> dict[str, Any]:
    if "validation" in data.evaluation:
        job.training.setdefault("eval_strategy", "epoch")
    if not job.chooses_checkpoint:
        job.training["save_strategy"] = "no"
    job.training["save_only_model"] = True
    trainer = build_trainer(*with_teacher_labels(job, data))
    train_in_scratch(trainer)
    classifier = trained_classifier(trainer)
    logs = trainer.state.log_history
    result = {
        "method": trainer.method_name,
        "scores": score_splits(classifier.probabilities, data),
        "curve": [[log["epoch"], log["eval_accuracy"]] for log in logs if "eval_accuracy" in log],
    }
    if projection:
        rows = stratified_subset(data.evaluation.get("test") or data.evaluation["validation"], PROJECTED_ROWS)
        picture = project_features(classifier.embeddings(column_values(rows, "text")), label_ids(rows))
        result["projection"] = picture if keeps_points else {"separability": picture["separability"]}
    return result


def rounded(value: Any) -> Any:
    return json.loads(json.dumps(value), parse_float=lambda number: round(float(number), 5))
