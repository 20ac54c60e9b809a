"""Which encoder suits the data, by its language and its class names. Nothing is downloaded to decide."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ..netab.vectors import DEFAULT_VECTORS, MULTILINGUAL_VECTORS
from ..options import AUTO, DEFAULT_ENCODER, ModelOptions, Preset
from .language import other_language
from .prompt import are_opinions

logger = logging.getLogger(__name__)

TOPIC_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
ENCODERS: dict[str, dict[Preset, str]] = {
    "opinions": {"fast": DEFAULT_VECTORS, "balanced": DEFAULT_ENCODER, "best": "FacebookAI/roberta-large"},
    "topics": {"fast": DEFAULT_VECTORS, "balanced": TOPIC_ENCODER, "best": TOPIC_ENCODER},
    "multilingual opinions": {
        "fast": MULTILINGUAL_VECTORS,
        "balanced": MULTILINGUAL_ENCODER,
        "best": "FacebookAI/xlm-roberta-large",
    },
    "multilingual topics": {
        "fast": MULTILINGUAL_VECTORS,
        "balanced": MULTILINGUAL_VECTORS,
        "best": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    },
}


def with_chosen_encoder(
    options: ModelOptions, names: Sequence[str], texts: Sequence[str], preset: Preset = "balanced"
) -> ModelOptions:
    """`options` as they are, unless their model is `auto`."""
    if options.model != AUTO:
        return options
    if options.prompt not in (None, "none"):  # only the larger encoders for opinions have a blank to fill
        kind, purpose, preset = "opinions", "it can take your prompt", "best" if preset == "best" else "balanced"
    elif are_opinions(names):
        kind, purpose = "opinions", "the classes look like opinions"
    else:
        kind, purpose = "topics", "the classes look like topics or intents"
    languages = "the texts are in English"
    if language := other_language(texts):
        kind = f"multilingual {kind}"
        languages = f"many texts are not in English (the commonest other language is {language})"
    model = ENCODERS[kind][preset]
    logger.info(f"Encoder: {model}, because {languages}, and {purpose}. Name another with --model.")
    return replace(options, model=model)
