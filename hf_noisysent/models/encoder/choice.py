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
ENCODERS: dict[str, dict[Preset, str]] = {
    "opinions": {"fast": DEFAULT_VECTORS, "balanced": DEFAULT_ENCODER, "best": "FacebookAI/roberta-large"},
    "topics": {"fast": DEFAULT_VECTORS, "balanced": TOPIC_ENCODER, "best": TOPIC_ENCODER},
    "other languages": {
        "fast": MULTILINGUAL_VECTORS,
        "balanced": MULTILINGUAL_VECTORS,
        "best": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    },
}
MULTILINGUAL_MASKED_MODEL = "FacebookAI/xlm-roberta-base"


def with_chosen_encoder(
    options: ModelOptions, names: Sequence[str], texts: Sequence[str], preset: Preset = "balanced"
) -> ModelOptions:
    """`options` as they are, unless their model is `auto`."""
    if options.model != AUTO:
        return options
    language, has_prompt = other_language(texts), options.prompt not in (None, "none")
    if language:
        kind, reason = "other languages", f"many texts are not in English (the commonest other language is {language})"
    elif are_opinions(names):
        kind, reason = "opinions", "the texts are in English, and the classes look like opinions"
    else:
        kind, reason = "topics", "the texts are in English, and the classes look like topics or intents"
    model = ENCODERS[kind][preset]
    if has_prompt:
        model = (
            MULTILINGUAL_MASKED_MODEL if language else ENCODERS["opinions"]["best" if preset == "best" else "balanced"]
        )
        reason = f"it can take your prompt{' in many languages' if language else ''}"
    logger.info(f"Encoder: {model}, because {reason}. Name another with --model.")
    return replace(options, model=model)
