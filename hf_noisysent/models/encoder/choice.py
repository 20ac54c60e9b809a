"""Which encoder suits the data, by its language and its class names. Nothing is downloaded to decide."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..netab.vectors import DEFAULT_VECTORS, MULTILINGUAL_VECTORS
from ..options import AUTO, DEFAULT_ENCODER, ModelOptions, Preset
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
SAMPLE_TEXTS, SAMPLE_CHARACTERS = 300, 300
# Of the texts whose language is clear. English tweets stay near 1%.
MAX_OTHER_LANGUAGES = 0.15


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


def other_language(texts: Sequence[str]) -> str | None:
    """The code of the commonest language besides English, if such texts are too many for an English encoder."""
    sample = [" ".join(text) if isinstance(text, tuple) else text for text in texts[:: len(texts) // SAMPLE_TEXTS + 1]]
    guesses = (language_identifier().classify(text[:SAMPLE_CHARACTERS]) for text in sample)
    counts = Counter(language for language, chance in guesses if chance > 0.5)
    others = Counter({language: count for language, count in counts.items() if language != "en"})
    return others.most_common(1)[0][0] if others.total() > MAX_OTHER_LANGUAGES * counts.total() else None


@cache
def language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
