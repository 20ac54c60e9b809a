"""An encoder's fine-tuning beside the stock `Trainer`, and its prediction beside `pipeline`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measuring import QUIET, SCRATCH, isolated, peak_throughput, predict_file, sample_texts, seconds, show
from onnx_speed import onnx_predictor, quantise_alone
from peers import MINILM, fitted
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    pipeline,
)

from hf_noisysent import TextClassifier, export_onnx, load_corpus, load_model, train
from hf_noisysent.data.rows import label_ids
from hf_noisysent.models.hardware import default_device, has_fast_bf16
from hf_noisysent.models.options import DEFAULT_ENCODER
from hf_noisysent.models.saving import save_model
from hf_noisysent.workflows.fitting import Job, build_trainer, trained_classifier
from hf_noisysent.workflows.preparation import RunData

ROWS = 3000
# Where bf16 is only emulated, it would slow the rival down.
TUNED = {"bf16": has_fast_bf16(default_device()), "train_sampling_strategy": "group_by_length"}
STOCK = {
    "stock Trainer as it comes": {},
    "stock, with length grouping and any fast bf16": TUNED,
    "the same with our batch size and learning rate": TUNED
    | {"per_device_train_batch_size": 32, "learning_rate": 1.2e-4},
}
OURS = {"ours, ce": {"method": "ce"}, "ours, ce, no bf16": {"method": "ce", "bf16": False}, "ours, probe": {}}
SIZES = (("tweets", 100), ("tweets", 2000), ("reviews", 100))


class FullPrecision(TextClassifier):
    precision = None

    def int8_for(self, tokens: Any) -> None:
        return None


def operations(classifier: TextClassifier, texts: list[str]) -> float:
    """In one plain forward pass without padding: two for each weight and token."""
    return 2.0 * classifier.model.num_parameters(exclude_embeddings=True) * classifier.tokenize(texts).lengths.sum()


def stock_trainer(rows: Any, arguments: dict[str, Any]) -> Trainer:
    torch.manual_seed(0)
    tokenizer, model = AutoTokenizer.from_pretrained(MINILM), AutoModelForSequenceClassification.from_pretrained(MINILM)
    args = TrainingArguments(num_train_epochs=1, use_cpu=not torch.cuda.is_available(), **QUIET | arguments)
    rows = rows.map(lambda batch: tokenizer(batch["text"]), batched=True)
    return Trainer(model, args, train_dataset=rows, processing_class=tokenizer)


def fine_tune(system: str) -> tuple[float, float, float]:
    """Seconds for one epoch, the validation accuracy, and the share of the peak throughput."""
    corpus = load_corpus("rtr", subset=ROWS)
    if system in OURS:
        job = Job.from_options({"model": MINILM, "num_train_epochs": 1} | QUIET | OURS[system])
        trainer = build_trainer(job, RunData(corpus["train"], "rtr"))
    else:
        trainer = stock_trainer(corpus["train"], STOCK[system])
    trainer.pop_callback(PrinterCallback)
    time, classifier = seconds(trainer.train), trained_classifier(trainer)
    accuracy = (
        classifier.probabilities(corpus["validation"]["text"]).argmax(1) == label_ids(corpus["validation"])
    ).mean()
    return (
        time,
        accuracy,
        3 * operations(classifier, corpus["train"]["text"]) / time / peak_throughput(trainer.args.bf16),
    )


def fine_tuning() -> None:
    results = {name: isolated(fine_tune, name)[0] for name in OURS | STOCK}
    rows = [
        [name, f"{time:.1f}", f"{time / results['ours, ce'][0]:.1f}x", f"{accuracy:.3f}", f"{share:.0%}"]
        for name, (time, accuracy, share) in results.items()
    ]
    header = ["system", "seconds", "time over ours", "validation accuracy", "share of peak"]
    show(f"One epoch of MiniLM on {ROWS:,} rows of rtr", header, rows)


def encoder_prediction() -> None:
    """With a trained head, since close calls are run twice."""
    ours = fitted(load_corpus("tse", subset=1000)["train"], model=MINILM, method_kwargs={"fine_tune": False})
    classify = pipeline("text-classification", ours.model, tokenizer=ours.tokenizer, truncation=True)
    rows = []
    for kind, size in SIZES:
        texts, repeats = sample_texts(kind)[:size], 1 if size > 100 or kind == "reviews" else 3
        stock, batch = min((seconds(classify, texts, batch_size=n, repeats=repeats), n) for n in (1, 8, 32))
        fast, exact = (seconds(c.predict, texts, repeats=2) for c in (ours, FullPrecision(ours.model, ours.tokenizer)))
        share = operations(ours, texts) / fast / peak_throughput(ours.precision is not None)
        speeds = [f"{size / time:,.0f} ({stock / time:.1f}x)" for time in (fast, exact)]
        rows.append([f"{size:,} {kind}", f"{size / stock:,.0f} (batch {batch})", *speeds, f"{share:.0%}"])
    show("MiniLM, rows a second", ["texts", "pipeline at its best", "ours", "ours in fp32", "share of peak"], rows)
    print(f"Peak: {peak_throughput(True) / 1e9:.0f} GFLOP/s, and {peak_throughput(False) / 1e9:.0f} in fp32.")


def onnxruntime_int8() -> Callable[[int, list[str]], np.ndarray]:
    """RoBERTa-base with no prompt, dynamically quantised, in batches of similar length. Its head is untrained."""
    folder, (model, tokenizer) = Path(SCRATCH.name, "plain"), load_model(DEFAULT_ENCODER, ["a", "b"], prompt="none")
    save_model(model, tokenizer, folder)
    export_onnx(folder, folder.with_suffix(".onnx"))
    quantise_alone(folder.with_suffix(".onnx"), folder / "int8.onnx")
    return onnx_predictor(folder / "int8.onnx", TextClassifier(model, tokenizer))


def default_prediction() -> None:
    """On the training sentences of `movie-clean`, which the model has not seen."""
    folder, rows = str(Path(SCRATCH.name, "default")), load_corpus("movie-clean", subset=600)["train"]
    train(load_corpus("movie-noisy")["train"], folder, validation_share=0)
    ours, texts, in_batches = TextClassifier.load(folder), list(rows["text"]), onnxruntime_int8()
    rival = min((partial(in_batches, budget) for budget in (512, 1536)), key=lambda run: seconds(run, texts, repeats=2))
    exact, classify = FullPrecision(ours.model, ours.tokenizer), pipeline("text-classification", folder)
    systems = {
        "unprompted, onnxruntime's int8": rival,
        "`TextClassifier`": ours.predict,
        "`TextClassifier` in fp32": exact.predict,
        "the command, less the imports": lambda part: predict_file(folder, part),
        "`pipeline`, batches of 8": lambda part: classify(part, batch_size=8),
    }
    times = {name: [seconds(run, texts[:20], repeats=2), seconds(run, texts)] for name, run in systems.items()}
    cells = [
        [
            name,
            *(
                f"{size / time:.0f} ({base / time:.2f}x)"
                for size, time, base in zip((20, 600), own, bases, strict=True)
            ),
        ]
        for bases in [next(iter(times.values()))]
        for name, own in times.items()
    ]
    show("The default model, sentences a second", ["system", "20 sentences", "600 sentences"], cells)
    fast, full = (classifier.probabilities(texts) for classifier in (ours, exact))
    print(f"Same label as in fp32: {np.mean(fast.argmax(1) == full.argmax(1)):.1%}.", end=" ")
    print(
        f"Probabilities differ by {abs(fast - full).mean():.3f} on average, and {abs(fast - full).max():.3f} at most."
    )
