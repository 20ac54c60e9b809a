"""Accuracy and F1 as an `evaluate` module. It stands alone, so `evaluate.load` can load it by path."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np


class Classification(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Accuracy, F1 by class, and macro F1 over the classes that occur or are predicted.",
            citation="",
            inputs_description="Class ids as `predictions` and `references`, and optionally `label_names`.",
            features=datasets.Features({name: datasets.Value("int32") for name in ("predictions", "references")}),
        )

    def _compute(
        self, predictions: Sequence[int], references: Sequence[int], label_names: Sequence[str] = ()
    ) -> dict[str, Any]:
        predicted, true = np.asarray(predictions), np.asarray(references)
        names = list(label_names) or [str(label) for label in range(max(predicted.max(), true.max()) + 1)]
        hits = np.bincount(true[predicted == true], minlength=len(names))
        mentions = np.bincount(np.concatenate([predicted, true]), minlength=len(names))
        f1 = 2 * hits / np.maximum(mentions, 1)
        return {
            "accuracy": float(hits.sum() / len(true)),
            "macro_f1": float(f1[mentions > 0].mean()),
            "f1": dict(zip(names, f1.tolist(), strict=True)),
        }
