"""The few lines that a training run ends with."""

import shlex
from typing import Any


def training_summary(metrics: dict[str, Any], folder: str) -> str:
    lines = []
    for split in ("validation", "test"):
        if scores := metrics.get(split):
            low, high = scores["accuracy_interval"]
            lines += [
                f"{split.capitalize()} ({scores['rows']:,} rows, {scores['labels']} labels)",
                f"  accuracy {scores['accuracy']:.3f} (95% interval {low:.3f} to {high:.3f}), "
                f"macro F1 {scores['macro_f1']:.3f}",
                f"  TF-IDF with logistic regression gets {metrics['baseline'][split]['accuracy']:.3f}",
            ]
            if scores["labels"] == "noisy":
                lines.append("  Wrong labels count against the model here, so this usually understates it.")
    lines = lines or ["There were no rows to score on."]
    use = shlex.join(["noisysent", "predict", folder, "texts.csv", "--output", "predictions.csv"])
    return "\n".join([*lines, f"Saved in {folder}. To use it: {use}"])
