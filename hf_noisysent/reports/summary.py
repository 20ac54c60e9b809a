"""The few lines that a training run ends with."""

import shlex
from typing import Any

HOW_TO_MEASURE = (
    "  To measure it, run `noisysent audit`, answer its spot check of 100 random rows, and train with --corrections."
)


def training_summary(metrics: dict[str, Any], folder: str) -> str:
    lines = []
    if scores := metrics.get("spot_check"):
        lines += [
            f"Spot check ({scores['rows']} rows, drawn at random and checked)",
            f"  accuracy {with_interval(scores)}",
        ]
        if "agreement_with_probes" in scores:
            lines.append(
                "  The model trained on those rows, so this is estimated from simpler classifiers that did not."
            )
    for split in ("validation", "test"):
        if scores := metrics.get(split):
            name = "agreement with them" if scores["labels"] == "noisy" else "accuracy"
            baseline = metrics["baseline"][split]["accuracy"]
            lines += [
                f"{split.capitalize()} ({scores['rows']:,} rows, {describe_labels(scores['labels'])})",
                f"  {name} {with_interval(scores)}, macro F1 {scores['macro_f1']:.3f}"
                + (f", mean error {scores['mean_error']:.2f}" if "mean_error" in scores else ""),
                f"  A word-count baseline (TF-IDF with logistic regression) gets {baseline:.3f}.",
            ]
            if scores["labels"] == "noisy":
                lines.append("  These labels may be wrong, so the true accuracy may be higher or much lower.")
                lines += [] if "spot_check" in metrics else [HOW_TO_MEASURE]
    lines = lines or ["There were no rows to score on."]
    use = shlex.join(["noisysent", "predict", folder, "texts.csv", "--output", "predictions.csv"])
    return "\n".join([*lines, f"Saved in {folder}. To use it: {use}"])


def describe_labels(quality: str) -> str:
    return "labels from your file" if quality == "given" else f"{quality} labels"


def with_interval(scores: dict[str, Any]) -> str:
    low, high = scores["accuracy_interval"]
    return f"{scores['accuracy']:.3f} (95% interval {low:.3f} to {high:.3f})"
