"""Encoders under onnxruntime: our exported files, and those of its own quantiser."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measuring import SCRATCH, seconds, show

from hf_noisysent import TextClassifier, export_onnx, load_corpus, train
from hf_noisysent.data.rows import take_rows
from hf_noisysent.models.tokens import CPU_BATCH_TOKENS, batches_by_length

TRAINING_ROWS, TIMED_ROWS = 450, 300


def quantise_alone(exact: Path, rounded: Path, **options: Any) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(exact)
    graph.graph.ClearField("value_info")  # the quantiser infers the shapes again, and trips over these
    quantize_dynamic(graph, rounded, **options)


def onnx_predictor(path: Path, reader: TextClassifier) -> Callable[[int, list[str]], np.ndarray]:
    """Gives class numbers, from batches of similar length and at most so many tokens."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)

    def run(budget: int, texts: list[str]) -> np.ndarray:
        tokens, classes = reader.tokenize(texts), np.zeros(len(texts), int)
        for rows in batches_by_length(tokens.lengths, min(budget, tokens.lengths.sum() // 4)):
            inputs = {name: ids.numpy() for name, ids in tokens.batch(rows).items()}
            classes[rows] = session.run(None, inputs)[0].argmax(1)
        return classes

    return run


def int8_export() -> None:
    """A probe on RoBERTa-base, on other sentences of the training split than its own."""
    folder, rows = Path(SCRATCH.name, "exported"), load_corpus("restaurant-noisy")["train"]
    order = np.random.default_rng(0).permutation(len(rows))
    train(take_rows(rows, order[:TRAINING_ROWS]), folder, validation_share=0, method_kwargs={"fine_tune": False})
    exact, alone, ours = (folder / f"{name}.onnx" for name in ("float32", "alone", "int8"))
    export_onnx(folder, exact)
    quantise_alone(exact, alone, op_types_to_quantize=["MatMul"])
    export_onnx(folder, ours, int8=True)
    reader, texts = TextClassifier.load(str(folder)), list(take_rows(rows, order[-TIMED_ROWS:])["text"])
    answers: list[np.ndarray] = []

    def measure(path: Path) -> list[str]:
        predict = onnx_predictor(path, reader)
        rate = len(texts) / seconds(lambda: answers.append(predict(CPU_BATCH_TOKENS, texts)))
        return [f"{path.stat().st_size / 1e6:.0f} MB", f"{rate:.1f}", f"{np.mean(answers[-1] == answers[0]):.0%}"]

    files = {"float32": exact, "the quantiser alone, on the matrix products": alone, "--int8": ours}
    header = ["file", "size", "sentences a second", "same label as in float32"]
    show("Exported files", header, [[name, *measure(path)] for name, path in files.items()])
