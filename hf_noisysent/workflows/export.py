"""Writes a classifier as ONNX, which can be served without torch."""

import logging
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.answers.finding import text_columns
from ..data.corpora.loading import SAMPLE_FOLDER
from ..data.files.columns import joined_texts
from ..data.files.locating import Data
from ..data.files.writing import check_output
from ..data.labelled import ReadingOptions
from ..errors import InputError
from ..extras import require_extra
from ..models.classifier import TextClassifier
from ..models.coverage import sample_step
from ..models.hardware import using_device
from ..models.onnx.graph import trace
from ..models.onnx.quantising import even_out_activations, nodes_to_round, quantise
from ..models.tokens import CPU_BATCH_TOKENS, TokenTable, batches_by_length
from ..settings import only_options, public_name
from .predict import header_names, training_columns
from .reading import raw_split, with_columns

logger = logging.getLogger(__name__)

SAMPLE_REVIEWS, SAMPLE_SENTENCES = SAMPLE_FOLDER / "reviews.csv", SAMPLE_FOLDER / "sentences.csv"
CALIBRATION_TEXTS = 16
MIN_AGREEMENT = 0.9


def export_onnx(
    model: str | Path, output: str | Path, *, int8: bool = False, data: Data | None = None, **options: Any
) -> None:
    """The graph takes `input_ids` and `attention_mask` of any shape, and gives `logits`.

    Its metadata holds `labels` and `tokenizer`, both as JSON. Weights of more than 1.5 GB
    go into a second file, whose name is `output` with `.data` added.

    Args:
        model: A trained classifier: a folder or a Hub id.
        output: The file to write.
        int8: Round the weights to 8 bits. The share of texts on which the file agrees with the model is logged, and
            below 90% nothing is written.
        data: The texts for that check, as `predict` takes them. By default, the packaged sample.
        options: `text_column` and `encoding`.
    """
    path, reading = Path(output).expanduser(), only_options(ReadingOptions, options)
    check_output(path, [".onnx"])
    if (data is not None and not int8) or (options and data is None):
        raise InputError("--data and its flags name the texts on which --int8 is checked. Give --int8 --data DATA.")
    require_extra("onnx", "Exporting to ONNX")
    if int8 and find_spec("onnxruntime") is None:
        raise InputError("--int8 needs onnxruntime, which the extra `onnx` installs only on Python 3.14.")
    with using_device("cpu"):
        classifier = TextClassifier.load(str(model))
    if not classifier.tokenizer.is_fast:
        raise InputError(f"{model} has no fast tokenizer, which the ONNX file would need to carry.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # A graph names its file of weights, so both are written aside under the names that they will keep.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        if int8:
            write_checked_int8(classifier, draft, data, reading)
        else:
            trace(classifier).save(draft, external_data=False)
        megabytes = move_graph(draft, path) / 1e6
    logger.info(f"Wrote the model, with its labels and tokenizer, to {path} ({megabytes:,.1f} MB).")


def write_checked_int8(classifier: TextClassifier, path: Path, data: Data | None, reading: ReadingOptions) -> None:
    texts = list(pd.read_csv(SAMPLE_SENTENCES)["text"]) if data is None else checking_texts(classifier, data, reading)
    tokens = classifier.tokenize(texts)
    expected = classifier.probabilities_of(tokens).argmax(1)
    write_int8(classifier, path)
    logits = onnx_logits(path, tokens)
    agreement = np.mean((logits.argmax(1) == expected) & np.isfinite(logits).all(1))
    source = "the packaged sample of English reviews" if data is None else public_name(data)
    finding = f"The int8 file gives the model's label for {agreement:.1%} of {len(texts):,} texts from {source}."
    advice = " To check it on your own texts, add --data." * (data is None)
    if agreement < MIN_AGREEMENT:
        raise InputError(f"{finding} That is too few, so nothing was written. Export without --int8.{advice}")
    logger.info(finding + advice)


def checking_texts(classifier: TextClassifier, data: Data, reading: ReadingOptions) -> list[str]:
    trained_on = training_columns(classifier, "text")
    frame = raw_split(data, "test", reading.encoding, header_names(reading, trained_on))
    columns = text_columns(frame, with_columns(reading, frame, trained_on))
    return list(joined_texts(frame[:: sample_step(len(frame))], columns))


def write_int8(classifier: TextClassifier, path: Path) -> None:
    # The large activations are the same for any text, and this way the file holds nothing from the user's.
    reviews = classifier.tokenize(pd.read_csv(SAMPLE_REVIEWS, nrows=CALIBRATION_TEXTS)["text"])
    even_out_activations(classifier.model, reviews.batch(range(CALIBRATION_TEXTS)))
    program, exact = trace(classifier), path.with_name(f"float32-{path.name}")
    program.save(exact, external_data=False)
    quantise(exact, path, nodes_to_round(classifier.model, program), weights_file(exact).exists())


def onnx_logits(path: Path, tokens: TokenTable) -> np.ndarray:
    import onnxruntime

    session, batches = onnxruntime.InferenceSession(path), list(batches_by_length(tokens.lengths, CPU_BATCH_TOKENS))
    logits = [session.run(None, {name: ids.numpy() for name, ids in tokens.batch(rows).items()})[0] for rows in batches]
    return np.concatenate(logits)[np.argsort(np.concatenate(batches))]


def weights_file(graph: Path) -> Path:
    return graph.with_name(f"{graph.name}.data")


def move_graph(draft: Path, path: Path) -> int:
    """Returns the bytes that were moved."""
    size = 0
    if weights_file(draft).exists():
        path.unlink(missing_ok=True)  # an earlier graph must never meet the new weights
        size = weights_file(draft).replace(weights_file(path)).stat().st_size
        logger.info(f"The weights are too large for one file. Keep {weights_file(path).name} beside {path.name}.")
    return size + draft.replace(path).stat().st_size
