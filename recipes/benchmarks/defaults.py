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
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from checked_cases import read_set
from cleanlab.rank import get_label_quality_scores
from measuring import quieten
from peers import FOLDS
from scale import write_tweets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from transformers import AutoModelForMaskedLM, AutoTokenizer

from hf_noisysent import add_label_noise, load_corpus
from hf_noisysent.data.rows import label_ids
from hf_noisysent.models.encoder.prompt import OPINION_PROMPT
from hf_noisysent.models.hardware import describe_hardware
from hf_noisysent.models.options import DEFAULT_ENCODER

DOMAINS = ("movie", "laptop", "restaurant")
PROBE_ONLY = ("--method-kwargs", '{"fine_tune": false}')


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


def reviews(domain: str, preset: str, _: Path, scratch: Path) -> dict[str, Any]:
    return trained(scratch, f"{domain}-noisy", "--preset", preset)


@torch.no_grad()
def without_labels(domain: str, _: Path, __: Path) -> dict[str, Any]:
    """The odds of "great" to "bad" in the prompt's blank, less their mean over some training texts."""
    tokenizer, model = (kind.from_pretrained(DEFAULT_ENCODER) for kind in (AutoTokenizer, AutoModelForMaskedLM))
    words, corpus = tokenizer(" great bad", add_special_tokens=False)["input_ids"], load_corpus(f"{domain}-noisy")

    def odds(texts: pd.Series) -> pd.Series:
        texts, values = texts.sort_values(key=lambda texts: texts.str.len()), []
        for batch in np.array_split(texts.to_numpy(), len(texts) // 16):
            sentences = [OPINION_PROMPT.format(mask=tokenizer.mask_token, text=text) for text in batch]
            inputs = tokenizer(sentences, padding=True, return_tensors="pt")
            blanks = model.base_model(**inputs)[0][inputs["input_ids"] == tokenizer.mask_token_id]
            values += (model.lm_head(blanks)[:, words] @ torch.tensor([1.0, -1.0])).tolist()
        return pd.Series(values, texts.index).sort_index()

    test, centre = corpus["test"].to_pandas(), odds(corpus["train"].to_pandas()["text"].sample(400, random_state=0))
    return {"accuracy": ((odds(test["text"]) > centre.mean()) == test["label"]).mean()}


def banking(corpora: Path, scratch: Path) -> dict[str, Any]:
    folder = corpora / "patterned/banking-zeroshot"
    texts, gold = (pd.read_csv(folder / name) for name in ("train.csv", "train_gold.csv"))
    texts[["text"]].assign(label=gold["label"]).to_csv(scratch / "gold.csv", index=False)
    return trained(scratch, scratch / "gold.csv", "--test-data", folder / "test.csv")


def yelp(corpora: Path, scratch: Path, *words: str) -> dict[str, Any]:
    rows = pd.read_csv(corpora / "yelp/yelp.csv")[["text", "stars"]].sample(frac=1, random_state=0)
    rows[:500].to_csv(scratch / "test.csv", index=False)
    rows[500:].to_csv(scratch / "train.csv", index=False)
    return trained(scratch, scratch / "train.csv", "--test-data", scratch / "test.csv", *words)


def tweets(_: Path, scratch: Path) -> dict[str, Any]:
    write_tweets(scratch / "tweets.csv", 1_600_000)
    return trained(scratch, scratch / "tweets.csv", "--test-data", "sent140")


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


def large_audit(_: Path, scratch: Path) -> dict[str, Any]:
    """The encoder that a very large file gets, on tweets with a tenth of their labels flipped."""
    rows = load_corpus("sent140", subset=90_000)["train"]
    noisy = add_label_noise(rows, 0.1)
    return audited(scratch, noisy.to_pandas(), label_ids(noisy) != label_ids(rows), "--preset", "fast")


JOBS = {
    **{
        f"{preset}-{name}": partial(reviews, name, preset)
        for preset in ("balanced", "best", "fast")
        for name in DOMAINS
    },
    **{f"no-labels-{name}": partial(without_labels, name) for name in DOMAINS},
    "banking": banking,
    "yelp": yelp,
    "yelp-probe": lambda *folders: yelp(*folders, *PROBE_ONLY),
    "tweets": tweets,
    "crowd-audit": crowd_audit,
    "large-audit": large_audit,
}

if __name__ == "__main__":
    quieten()
    corpora, path = map(Path, sys.argv[1:3])
    for job in sys.argv[3:] or JOBS:
        if not path.exists() or job not in [json.loads(line)["job"] for line in path.read_text().splitlines()]:
            with tempfile.TemporaryDirectory() as folder:
                line = json.dumps({"job": job} | JOBS[job](corpora, Path(folder)))
            with path.open("a") as file:
                print(json.dumps(json.loads(line, parse_float=lambda text: round(float(text), 4))), file=file)
