"""The default beside its peers. Needs `pip install ".[benchmarks]"`.

python recipes/benchmarks/accuracy.py CROWD_FOLDER RESULTS.jsonl [STUDY ...]

Each run adds a line to the results, and a second start skips those that are there.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from datasets import Dataset
from peers import MINILM, PLAIN, cleanlab_flags, fitted, frozen_probabilities

from hf_noisysent import add_label_noise, load_corpus, load_labelled_file
from hf_noisysent.data.rows import label_ids, take_rows
from hf_noisysent.data.splits import hold_out, stratified_subset
from hf_noisysent.metrics.scores import score_predictions
from hf_noisysent.models.options import DEFAULT_ENCODER

# Plain training gets half an epoch more, for the time that the probe's pass takes.
PEER = PLAIN | {"num_train_epochs": 2.5}
SYSTEMS: dict[str, dict[str, Any]] = {
    "plain": PEER,
    "cleanlab": PEER,
    "ours": {"num_train_epochs": 2},
}
STOPS_EARLY = ("plain", "cleanlab")


class Study(NamedTuple):
    rows: int
    test_rows: int
    seeds: int
    settings: dict[str, Any]


# The data, and its labels: "clean", "real" or a share to flip.
CASES = [("crowd", "real"), ("crowd", "clean"), *product(("rtr", "tfns"), ("0.2", "0.4", "clean"))]
STUDIES = {
    "minilm": Study(3000, 2400, 3, {"model": MINILM}),
    "roberta": Study(2000, 1200, 1, {"model": DEFAULT_ENCODER, "trained_layers": 6}),
}


def crowd_rows(folder: Path, is_gold: bool) -> Dataset:
    """`train_gold.csv` only ever trains the reference that shows what the noise costs."""
    frame = pd.read_csv(folder / "train.csv")
    if is_gold:
        frame = frame[["item", "text"]].merge(pd.read_csv(folder / "train_gold.csv"))
    return load_labelled_file(frame)


def load_case(data: str, labels: str, size: int, seed: int, crowd: Path) -> tuple[Dataset, Dataset]:
    if data == "crowd":
        rows = crowd_rows(crowd, labels == "clean")
        chosen = np.sort(np.random.default_rng(seed).permutation(len(rows))[:size])
        return take_rows(rows, chosen), load_labelled_file(crowd / "test.csv")
    corpus = load_corpus(data)
    rows = stratified_subset(corpus["train"], size, seed)
    return rows if labels == "clean" else add_label_noise(rows, float(labels), seed=seed), corpus["test"]


def run(crowd: Path, study: str, data: str, labels: str, system: str, seed: int) -> dict[str, Any]:
    rows, test = load_case(data, labels, STUDIES[study].rows, seed, crowd)
    (rows, held_out), test = hold_out(rows, 0.1), stratified_subset(test, STUDIES[study].test_rows)
    settings = STUDIES[study].settings | SYSTEMS[system]
    if system == "cleanlab":
        rows = take_rows(rows, np.flatnonzero(~cleanlab_flags(rows, frozen_probabilities(settings["model"], rows))))
    classifier = fitted(rows, held_out if system in STOPS_EARLY else None, seed=seed, **settings)
    scores = score_predictions(classifier.probabilities(test["text"]), label_ids(test), classifier.label_names)
    kept = {name: round(scores[name], 4) for name in ("accuracy", "macro_f1", "calibration_error")}
    return {"study": study, "data": data, "labels": labels, "system": system, "seed": seed, **kept}


if __name__ == "__main__":
    crowd, path = map(Path, sys.argv[1:3])
    done = {tuple(json.loads(line).values())[:5] for line in path.read_text().splitlines()} if path.exists() else set()
    runs = [
        (name, *case, system, seed)
        for name in sys.argv[3:] or STUDIES
        for seed, case, system in product(range(STUDIES[name].seeds), CASES, SYSTEMS)
        if (case[1], system) != ("clean", "cleanlab")
    ]
    with ProcessPoolExecutor(torch.get_num_threads(), get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        for job in as_completed([pool.submit(run, crowd, *entry) for entry in runs if entry not in done]):
            with path.open("a") as file:
                print(json.dumps(job.result()), file=file)
