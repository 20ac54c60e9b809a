"""Whole commands with their default settings, from an empty feature cache. Needs `pip install ".[benchmarks]"`.

python recipes/benchmarks/defaults.py CORPORA_FOLDER RESULTS.jsonl [JOB ...]

Each job adds a line to the results, and a second start skips those that are there.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from checked_cases import read_set
from cleanlab.rank import get_label_quality_scores
from measuring import quieten, record_once
from no_labels import blank_scores, name_similarities
from peers import FOLDS
from scale import write_tweets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from hf_noisysent import add_label_noise, load_corpus
from hf_noisysent.data.rows import label_ids
from hf_noisysent.models.encoder.choice import ENCODERS, TOPIC_ENCODER
from hf_noisysent.models.hardware import describe_hardware
from hf_noisysent.models.options import DEFAULT_ENCODER

DOMAINS = ("movie", "laptop", "restaurant")
SEEDS = (42, 1, 2)
PROBE_ONLY = ("--method-kwargs", '{"fine_tune": false}')
MODERNBERT = ("--model", "answerdotai/ModernBERT-base")

STAR_WORDS = ("terrible", "bad", "okay", "good", "great")
LARGE_ENCODER = ENCODERS["opinions"]["best"]


def plain(encoder: str, rows: int, epochs: int = 1) -> list[object]:
    """The flags for fine-tuning with no prompt and no probe. Callers give it about as much data as ours, or more."""
    flags = {"--model": encoder, "--subset": rows, "--num-train-epochs": epochs, "--validation-share": 0}
    return ["--method", "ce", "--prompt", "none", *(word for pair in flags.items() for word in pair)]


def command(scratch: Path, *words: object) -> dict[str, Any]:
    """Runs in a new process. `core_seconds` holds on a busy machine too, and `seconds` only on an idle one."""
    start, environment = time.perf_counter(), os.environ | {"NOISYSENT_CACHE_DIR": str(scratch / "features")}
    process = subprocess.Popen([sys.executable, "-m", "hf_noisysent", *map(str, words)], env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    times = {"seconds": time.perf_counter() - start, "core_seconds": usage.ru_utime + usage.ru_stime}
    return times | {"gigabytes": usage.ru_maxrss * 1024 / 1e9, "hardware": describe_hardware()}


def trained(scratch: Path, *words: object) -> dict[str, Any]:
    cost = command(scratch, "train", *words, "--output-dir", scratch / "model")
    metrics = json.loads((scratch / "model/metrics.json").read_bytes())
    scores = {name: metrics["test"].get(name) for name in ("accuracy", "calibration_error", "mean_error")}
    return scores | {"tfidf": metrics["baseline"]["test"]["accuracy"], "rows": metrics["train_rows"]} | cost


def reviews(domain: str, _: Path, scratch: Path, words: Sequence[object]) -> dict[str, Any]:
    return trained(scratch, f"{domain}-noisy", *words)


def distilled(domain: str, _: Path, scratch: Path) -> dict[str, Any]:
    """Scores are means over the seeds. The cost is the first run's, since the others find its features cached."""
    words = [f"{domain}-noisy", "--preset", "fast", "--overwrite-output-dir", "--seed"]
    runs = [trained(scratch, *words, seed) for seed in SEEDS]
    means = {name: np.mean([run[name] for run in runs]) for name in ("accuracy", "calibration_error")}
    return runs[0] | means | {"accuracies": [run["accuracy"] for run in runs]}


def without_labels(corpus: str, encoder: str, _: Path, __: Path) -> dict[str, Any]:
    train, test = (load_corpus(corpus)[split].to_pandas() for split in ("train", "test"))
    scores = blank_scores(encoder, ["bad", "great"], test["text"], train["text"])
    return {"accuracy": (scores.argmax(1) == test["label"]).mean()}


def banking_without_labels(corpora: Path, _: Path) -> dict[str, Any]:
    test = pd.read_csv(corpora / "patterned/banking-zeroshot/test.csv")
    labels, names = pd.factorize(test["label"])
    return {"accuracy": (name_similarities(TOPIC_ENCODER, names, test["text"]).argmax(1) == labels).mean()}


def yelp_without_labels(corpora: Path, _: Path) -> dict[str, Any]:
    train, test = yelp_splits(corpora)
    errors = blank_scores(DEFAULT_ENCODER, STAR_WORDS, test["text"], train["text"]).argmax(1) + 1 - test["stars"]
    return {"accuracy": (errors == 0).mean(), "mean_error": errors.abs().mean()}


def banking(corpora: Path, scratch: Path, words: Sequence[object] = ()) -> dict[str, Any]:
    folder = corpora / "patterned/banking-zeroshot"
    texts, gold = (pd.read_csv(folder / name) for name in ("train.csv", "train_gold.csv"))
    texts[["text"]].assign(label=gold["label"]).to_csv(scratch / "gold.csv", index=False)
    return trained(scratch, scratch / "gold.csv", "--test-data", folder / "test.csv", *words)


def yelp_splits(corpora: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.read_csv(corpora / "yelp/yelp.csv")[["text", "stars"]].sample(frac=1, random_state=0)
    return rows[500:], rows[:500]


def yelp(corpora: Path, scratch: Path, words: Sequence[object] = ()) -> dict[str, Any]:
    for name, rows in zip(("train.csv", "test.csv"), yelp_splits(corpora), strict=True):
        rows.to_csv(scratch / name, index=False)
    return trained(scratch, scratch / "train.csv", "--test-data", scratch / "test.csv", *words)


def tweets(_: Path, scratch: Path, words: Sequence[object] = ()) -> dict[str, Any]:
    write_tweets(scratch / "tweets.csv", 1_600_000)
    return trained(scratch, scratch / "tweets.csv", "--test-data", "sent140", *words)


def audited(scratch: Path, rows: pd.DataFrame, is_wrong: np.ndarray, *words: str) -> dict[str, Any]:
    rows[["text", "label"]].to_csv(scratch / "rows.csv", index=False)
    cost = command(scratch, "audit", scratch / "rows.csv", "--output", scratch / "audit.csv", *words)
    table = pd.read_csv(scratch / "audit.csv", usecols=["row", "score"])
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(rows["text"])
    held_out = cross_val_predict(LogisticRegression(), features, rows["label"], cv=FOLDS, method="predict_proba")
    theirs = average_precision_score(is_wrong, -get_label_quality_scores(rows["label"].to_numpy(), held_out))
    ours = average_precision_score(is_wrong[table["row"]], table["score"])
    return {"average_precision": ours, "tfidf": theirs, "rows": len(rows)} | cost


def crowd_audit(corpora: Path, scratch: Path) -> dict[str, Any]:
    rows, truth, _ = read_set(corpora, "crowd")
    return audited(scratch, rows.to_pandas(), label_ids(rows) != truth, "--preset", "best")


def large_audit(corpus: str, rows: int | None, _: Path, scratch: Path) -> dict[str, Any]:
    """The encoder that a very large file gets, on a corpus with a tenth of its labels flipped."""
    clean = load_corpus(corpus, subset=rows)["train"]
    noisy = add_label_noise(clean, 0.1)
    return audited(scratch, noisy.to_pandas(), label_ids(noisy) != label_ids(clean), "--preset", "fast")


def million_audit(_: Path, scratch: Path) -> dict[str, Any]:
    write_tweets(scratch / "tweets.csv", 1_000_000)
    rows = pd.read_csv(scratch / "tweets.csv")
    is_wrong = np.random.default_rng(0).random(len(rows)) < 0.1
    return audited(scratch, rows.assign(label=pd.factorize(rows["label"])[0] ^ is_wrong), is_wrong)


JOBS = {
    **{
        f"{preset}-{name}": partial(reviews, name, words=["--preset", preset])
        for preset in ("balanced", "best")
        for name in DOMAINS
    },
    **{f"fast-{name}": partial(distilled, name) for name in DOMAINS},
    **{f"no-labels-{name}": partial(without_labels, f"{name}-noisy", DEFAULT_ENCODER) for name in DOMAINS},
    **{f"no-labels-best-{name}": partial(without_labels, f"{name}-noisy", LARGE_ENCODER) for name in DOMAINS},
    "no-labels-banking": banking_without_labels,
    "no-labels-yelp": yelp_without_labels,
    "no-labels-tweets": partial(without_labels, "sent140", DEFAULT_ENCODER),
    "banking": banking,
    "yelp": yelp,
    "yelp-probe": partial(yelp, words=PROBE_ONLY),
    "tweets": tweets,
    **{f"plain-{name}": partial(reviews, name, words=plain(DEFAULT_ENCODER, 4000)) for name in DOMAINS},
    **{f"plain-best-{name}": partial(reviews, name, words=plain(LARGE_ENCODER, 2000)) for name in DOMAINS},
    "modernbert-laptop": partial(reviews, "laptop", words=MODERNBERT),
    "modernbert-no-prompt-laptop": partial(reviews, "laptop", words=[*MODERNBERT, "--prompt", "none", *PROBE_ONLY]),
    "plain-banking": partial(banking, words=plain(TOPIC_ENCODER, 3600, epochs=2)),
    "plain-yelp": partial(yelp, words=plain(DEFAULT_ENCODER, 2000)),
    "plain-tweets": partial(tweets, words=plain(DEFAULT_ENCODER, 8000)),
    "crowd-audit": crowd_audit,
    "large-audit": partial(large_audit, "sent140", 90_000),
    "tse-audit": partial(large_audit, "tse", None),
    "million-audit": million_audit,
}

if __name__ == "__main__":
    quieten()
    corpora, path = map(Path, sys.argv[1:3])
    for job in sys.argv[3:] or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            record_once(path, {"job": job}, partial(JOBS[job], corpora, Path(folder)))
