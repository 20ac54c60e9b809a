"""One function for each command."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..data.catalogue import CORPORA
from ..data.labelled import ReadingOptions
from ..data.writing import TABLE_SUFFIXES, check_output
from ..models.building import ModelOptions
from ..reports.summary import training_summary
from ..training.arguments import NoisyLabelArguments
from ..workflows.audit import audit_labels
from ..workflows.compare import compare as compare_systems
from ..workflows.comparison_grid import GridOptions
from ..workflows.export import export_onnx
from ..workflows.options import DataOptions, SentenceOptions, SourceOptions
from ..workflows.predict import evaluate as evaluate_model
from ..workflows.predict import predict as predict_file
from ..workflows.train import train as train_model
from .parsing import Parser, flag_form

DATA_HELP = "A corpus name, a file, a folder or a Hub data set."
OUTPUT_HELP = f"The table to write: {', '.join(TABLE_SUFFIXES)}."
TRAINING_NOTE = "Every TrainingArguments flag works too, such as --num-train-epochs, --seed or --push-to-hub."


def parser_for(command: Callable[..., None], **details: Any) -> Parser:
    return Parser(prog=f"noisysent {command.__name__}", description=command.__doc__, **details)


def training_settings(parser: Parser, arguments: Sequence[str], data_count: str, *kinds: Any) -> dict[str, Any]:
    """Flags over the recipe. DATA and the output folder may come from either."""
    parser.settings["data"] = parser.add_argument("data", nargs=data_count, metavar="DATA", help=DATA_HELP)
    parser.settings["output_dir"] = parser.add_argument("--output-dir", metavar="DIR", help="Where the results go.")
    parser.add_argument("--config", metavar="RECIPE.yaml", help="A file of settings. Flags outrank it.")
    for kind in (*kinds, DataOptions, ModelOptions, NoisyLabelArguments):
        parser.add_settings(kind)
    settings = parser.parse_settings(arguments)
    if not settings.get("data"):
        parser.error("DATA is required")
    return settings


def train(arguments: Sequence[str]) -> None:
    """Train a classifier on labels that may be wrong."""
    parser = parser_for(train, epilog=TRAINING_NOTE)
    parser.settings["overwrite_output_dir"] = parser.add_argument(
        "--overwrite-output-dir", help="Replace a model that is already there.", **flag_form(bool)
    )
    settings = training_settings(parser, arguments, "?")
    if "output_dir" not in settings:
        parser.error("--output-dir is required")
    if metrics := train_model(**settings):
        print(training_summary(metrics, settings["output_dir"]))


def model_and_data(command: Callable[..., None], kind: Any) -> Parser:
    parser = parser_for(command)
    parser.add_argument("model", metavar="MODEL", help="A trained classifier: a folder or a Hub id.")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--split", help="The split to take, where DATA has several. Default: test.")
    parser.add_settings(kind)
    return parser


def evaluate(arguments: Sequence[str]) -> None:
    """Score a classifier, as one JSON object."""
    print(json.dumps(evaluate_model(**model_and_data(evaluate, SentenceOptions).parse_settings(arguments))))


def predict(arguments: Sequence[str]) -> None:
    """Label every row of DATA."""
    parser = model_and_data(predict, ReadingOptions)
    parser.add_argument("--output", metavar="FILE", help=f"{OUTPUT_HELP} By default, CSV on stdout.")
    predict_file(**parser.parse_settings(arguments))


def audit(arguments: Sequence[str]) -> None:
    """Rank rows by the chance that their label is wrong."""
    parser = parser_for(audit)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--output", metavar="FILE", type=Path, required=True, help=OUTPUT_HELP)
    parser.add_argument("--report", metavar="FILE.html", type=Path, help="A page on which to review the rows.")
    parser.add_argument("--second-model", metavar="ENCODER", help="Another encoder to score the rows as well.")
    parser.add_argument("--thorough", action="store_true", help="Also fine-tune on three folds. Much slower.")
    parser.add_argument("--seed", type=int, help="Seeds the folds.")
    for kind in (SourceOptions, ModelOptions):
        parser.add_settings(kind)
    settings = parser.parse_settings(arguments)
    output, report = settings.pop("output"), settings.pop("report", None)
    check_output(output, inputs=[settings["data"], settings.get("answers")])
    if report:
        check_output(report, [".html", ".htm"])
    result = audit_labels(**settings)
    result.save_table(output)
    if report:
        result.save_report(report)
    print(json.dumps(result.summary()))


def export(arguments: Sequence[str]) -> None:
    """Write a classifier as ONNX, to serve it without torch."""
    parser = parser_for(export)
    parser.add_argument("model", metavar="MODEL", help="A trained classifier: a folder or a Hub id.")
    parser.add_argument("--output", metavar="FILE.onnx", required=True)
    export_onnx(**parser.parse_settings(arguments))


def compare(arguments: Sequence[str]) -> None:
    """Compare methods, models, smoothing and noise rates over several seeds."""
    settings = training_settings(parser_for(compare, epilog=TRAINING_NOTE), arguments, "*", GridOptions)
    folder = Path(settings.pop("output_dir", "comparison"))
    compare_systems(output_dir=folder, **settings)
    print((folder / "README.md").read_text(encoding="utf-8"), end="")


def corpora(arguments: Sequence[str]) -> None:
    """List the corpora that can be named as DATA."""
    parser_for(corpora).parse_settings(arguments)
    for name, corpus in CORPORA.items():
        variants = "".join(f" {name}:{variant}" for variant in corpus.variants if variant)
        print(f"{name:18}{corpus.description}")
        print(f"{'':18}classes: {', '.join(corpus.classes)}" + (f"; variants:{variants}" if variants else ""))
        print(f"{'':18}credit: {corpus.citation}; licence: {corpus.licence}")


COMMANDS = {command.__name__: command for command in (train, evaluate, predict, audit, compare, export, corpora)}
