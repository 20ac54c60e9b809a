"""Our speed as a ratio to what a user could run instead. Run it on an idle machine.

python recipes/benchmarks/speed.py [netab-training] [netab-prediction] [fine-tuning] [encoder-prediction] [start-up]
"""

import subprocess
import sys
import tempfile
from typing import Any

import torch
from direct_netab import DirectNetAb
from measuring import isolated, quieten, seconds, show
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, pipeline

from hf_noisysent import TextClassifier, load_corpus
from hf_noisysent.data.labelled import label_ids
from hf_noisysent.models.building import ModelOptions, build_model
from hf_noisysent.models.linear import fit_tfidf
from hf_noisysent.workflows.fitting import Job, build_trainer, trained_classifier
from hf_noisysent.workflows.preparation import RunData

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NAMES = ["negative", "positive"]
SCRATCH = tempfile.TemporaryDirectory()
QUIET = {"output_dir": SCRATCH.name, "save_strategy": "no", "disable_tqdm": True}
NETAB_VARIANTS = {
    "default settings": {},
    "default settings, no bf16": {"bf16": False},
    "300-d vectors, trained like the direct loop's": {"vectors": "random"},
}


def direct_batch_time(corpus: str) -> float:
    rows = load_corpus(corpus)["train"].shuffle(0)
    model = DirectNetAb(list(rows["text"]))
    batches = list(
        zip(model.encode(rows["text"][:2500]).split(50), torch.tensor(rows["label"][:2500]).split(50), strict=True)
    )
    return seconds(lambda: [model.alternating_batch(*batch) for batch in batches], 2) / len(batches)


def our_batch_time(corpus: str, options: dict[str, Any]) -> float:
    job = Job.from_options({"model": "netab", "warmup_epochs": 0, "max_steps": 500} | QUIET | options)
    return seconds(build_trainer(job, RunData(load_corpus(corpus)["train"], corpus)).train) / 500


def netab_training() -> None:
    rows = []
    for corpus in ("restaurant-noisy", "movie-noisy"):
        direct, memory = isolated(direct_batch_time, corpus)
        rows.append([corpus, "direct PyTorch", f"{direct * 1000:.1f}", "", f"{memory:.2f}"])
        for name, options in NETAB_VARIANTS.items():
            ours, memory = isolated(our_batch_time, corpus, options)
            rows.append([corpus, name, f"{ours * 1000:.1f}", f"{direct / ours:.1f}x", f"{memory:.2f}"])
    show("One alternating batch of 50, through Trainer.train()", ["data", "system", "ms", "speed-up", "peak GB"], rows)


def netab_prediction() -> None:
    train = load_corpus("movie-noisy")["train"]
    texts, rows = list(train["text"]), []
    systems = {
        "direct PyTorch": DirectNetAb(texts).predict,
        "TF-IDF, logistic regression": fit_tfidf(texts, label_ids(train), 2),
        "NetAb": TextClassifier(*build_model(ModelOptions(model="netab"), NAMES, texts)).predict,
    }
    for size in (100, 20_000):
        times = {name: seconds(lambda: run(texts[:size]), 2) for name, run in systems.items()}  # noqa: B023
        rows += [[size, name, f"{size / t:,.0f}", f"{times['direct PyTorch'] / t:.1f}x"] for name, t in times.items()]
    show("CNN prediction, text in and labels out", ["rows", "system", "rows a second", "speed-up"], rows)


def fine_tune(arguments: dict[str, Any] | None) -> tuple[float, float]:
    """Seconds for one epoch of plain training, and the validation accuracy. None is ours."""
    corpus = load_corpus("rtr", subset=3000)
    if arguments is None:
        job = Job.from_options({"model": ENCODER, "method": "ce", "num_train_epochs": 1} | QUIET)
        trainer = build_trainer(job, RunData(corpus["train"], "rtr"))
    else:
        tokenizer, model = (
            AutoTokenizer.from_pretrained(ENCODER),
            AutoModelForSequenceClassification.from_pretrained(ENCODER),
        )
        rows = corpus["train"].map(lambda batch: tokenizer(batch["text"]), batched=True)
        args = TrainingArguments(num_train_epochs=1, use_cpu=not torch.cuda.is_available(), **QUIET | arguments)
        trainer = Trainer(model, args, train_dataset=rows, processing_class=tokenizer)
    time = seconds(trainer.train)
    predicted = trained_classifier(trainer).probabilities(corpus["validation"]["text"]).argmax(1)
    return time, (predicted == label_ids(corpus["validation"])).mean()


def fine_tuning() -> None:
    tuned = {"bf16": True, "train_sampling_strategy": "group_by_length", "per_device_train_batch_size": 32}
    systems = {"ours": None, "stock Trainer": {}, "stock, bf16, length grouping, batch 32": tuned}
    results = {name: isolated(fine_tune, arguments)[0] for name, arguments in systems.items()}
    rows = [
        [name, f"{t:.1f}", f"{t / results['ours'][0]:.1f}x", f"{score:.3f}"] for name, (t, score) in results.items()
    ]
    show(
        "One epoch of MiniLM on 3,000 rows of rtr", ["system", "seconds", "time over ours", "validation accuracy"], rows
    )


def encoder_prediction() -> None:
    texts = list(load_corpus("rtr")["validation"]["text"])
    model, tokenizer = build_model(ModelOptions(model=ENCODER), NAMES, [])
    classify = pipeline("text-classification", model.eval(), tokenizer=tokenizer)
    times = {f"pipeline, batch {size}": seconds(lambda: classify(texts, batch_size=size)) for size in (4, 16, 64)}  # noqa: B023
    with torch.no_grad():
        model.classifier.weight *= 1000  # as decided as a trained head, since close calls are run twice
    ours = seconds(lambda: TextClassifier(model, tokenizer).predict(texts))
    rows = [[name, f"{len(texts) / t:,.0f}", f"{t / ours:.1f}x"] for name, t in ({"ours": ours} | times).items()]
    show("MiniLM prediction", ["system", "rows a second", "time over ours"], rows)


def start_up() -> None:
    commands = {
        "importing Trainer": ["-c", "from transformers import Trainer"],
        "a mistyped flag": ["-m", "hf_noisysent", "train", "sample", "--modle", "netab"],
        "a mistyped file name": ["-m", "hf_noisysent", "train", "missing.csv", "--output-dir", SCRATCH.name],
    }
    rows = [
        [name, f"{seconds(lambda: subprocess.run([sys.executable, *words], capture_output=True), 2):.2f}"]  # noqa: B023
        for name, words in commands.items()
    ]
    show("Start-up", ["job", "seconds"], rows)


if __name__ == "__main__":
    quieten()
    jobs = (netab_training, netab_prediction, fine_tuning, encoder_prediction, start_up)
    by_name = {job.__name__.replace("_", "-"): job for job in jobs}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
