"""NetAb beside direct PyTorch and the linear models."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import torch
from datasets import Dataset
from direct_netab import DirectNetAb
from measuring import QUIET, SCRATCH, isolated, predict_file, sample_texts, seconds, show
from peers import fitted
from transformers import pipeline

from hf_noisysent import TextClassifier, load_corpus
from hf_noisysent.data.rows import label_ids
from hf_noisysent.models.linear import fit_tfidf
from hf_noisysent.models.saving import save_model
from hf_noisysent.workflows.fitting import Job, build_trainer
from hf_noisysent.workflows.preparation import RunData

VARIANTS = {
    "default settings": {"max_steps": 800},
    "default settings, no bf16": {"max_steps": 300, "bf16": False},
    "300-d vectors, trained like the direct loop's": {"max_steps": 300, "vectors": "random"},
}
SAMPLES = (("tweets", 0, 100), ("tweets", 100, 20_000), ("reviews", 0, 2000))  # kind, first row, rows
Labeller = Callable[[list[str]], Any]


def direct_batch_time(corpus: str) -> float:
    rows = load_corpus(corpus)["train"].shuffle(0)
    model = DirectNetAb(list(rows["text"]))
    batches = list(
        zip(model.encode(rows["text"][:2000]).split(50), torch.tensor(rows["label"][:2000]).split(50), strict=True)
    )
    return seconds(lambda: [model.alternating_batch(*batch) for batch in batches], repeats=2) / len(batches)


def our_batch_time(corpus: str, options: dict[str, Any]) -> float:
    job = Job.from_options({"model": "netab", "warmup_epochs": 0} | QUIET | options)
    return seconds(build_trainer(job, RunData(load_corpus(corpus)["train"], corpus)).train) / options["max_steps"]


def netab_training() -> None:
    rows = []
    for corpus in ("restaurant-noisy", "movie-noisy"):
        direct, memory = isolated(direct_batch_time, corpus)
        rows.append([corpus, "direct PyTorch", f"{direct * 1000:.1f}", "", f"{memory:.2f}"])
        for name, options in VARIANTS.items():
            ours, memory = isolated(our_batch_time, corpus, options)
            rows.append([corpus, name, f"{ours * 1000:.1f}", f"{direct / ours:.1f}x", f"{memory:.2f}"])
    show("One alternating batch of 50, through Trainer.train()", ["data", "system", "ms", "speed-up", "peak GB"], rows)


def fit_fasttext(rows: Dataset) -> Labeller:
    path = Path(SCRATCH.name, "fasttext.txt")
    path.write_text("".join(f"__label__{row['label']} {row['text']}\n" for row in rows.shuffle(0)), "utf-8")
    model = fasttext.train_supervised(str(path), wordNgrams=2, thread=1, verbose=0)
    return lambda texts: [int(top[0][-1]) for top in model.predict([text.replace("\n", " ") for text in texts])[0]]


def netab_prediction() -> None:
    """Trained on restaurant reviews. The direct network is not trained."""
    corpus = load_corpus("restaurant-noisy")
    train, test = corpus["train"], corpus["test"]
    netab, words = fitted(train, model="netab"), fit_tfidf(list(train["text"]), label_ids(train), 2)
    netab.predict(sample_texts("tweets")[-5000:])
    classify = pipeline("text-classification", netab.model, tokenizer=netab.tokenizer, batch_size=64, truncation=True)
    save_model(netab.model, netab.tokenizer, folder := Path(SCRATCH.name, "netab"))
    # "in service" has read other tweets before. It goes once, so that it never meets a text twice.
    systems: dict[str, Labeller] = {
        "direct PyTorch": DirectNetAb(list(train["text"])).predict,
        "NetAb, first call": lambda texts: TextClassifier(netab.model, netab.tokenizer).probabilities(texts).argmax(1),
        "NetAb, in service": lambda texts: netab.probabilities(texts).argmax(1),
        "NetAb by the command, less the imports": lambda texts: predict_file(folder, texts),
        "NetAb through pipeline": lambda texts: [netab.label_names.index(top["label"]) for top in classify(texts)],
        "TF-IDF, logistic regression": lambda texts: words(texts).argmax(1),
        "fastText": fit_fasttext(train),
    }
    rows = {name: [name] for name in systems}
    for kind, start, size in SAMPLES:
        texts = sample_texts(kind)[start : start + size]
        times = {name: seconds(run, texts, repeats=1 if "service" in name else 2) for name, run in systems.items()}
        for name, time in times.items():
            rows[name].append(f"{len(texts) / time:,.0f} ({times['direct PyTorch'] / time:.1f}x)")
    for name, run in systems.items():
        is_scored = "direct" not in name and "command" not in name
        rows[name].append(f"{np.mean(run(list(test['text'])) == label_ids(test)):.3f}" if is_scored else "")
    header = ["system", *(f"{size:,} {kind}" for kind, _, size in SAMPLES), "test accuracy"]
    show("Rows a second, text in and labels out", header, list(rows.values()))
