"""Whether an English encoder can read a set of texts."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import batched
from typing import Any

import pandas as pd

SAMPLE_TEXTS, SAMPLE_CHARACTERS = 300, 300
# Texts that are too short to tell are judged this many at a time.
JOINED_TEXTS = 15
# English tweets stay near 1%.
MAX_OTHER_LANGUAGES = 0.15


def other_language(texts: Sequence[str]) -> str | None:
    """The code of the commonest language besides English, if such texts are too many for an English encoder."""
    drawn = pd.Series(texts).sample(min(len(texts), SAMPLE_TEXTS), random_state=0)
    sample = [(" ".join(text) if isinstance(text, tuple) else text)[:SAMPLE_CHARACTERS] for text in drawn]
    languages = [language_of(text) for text in sample]
    counts, unclear = Counter(languages), [text for text, own in zip(sample, languages, strict=True) if own is None]
    for joined in batched(unclear, JOINED_TEXTS, strict=False):
        counts[language_of(" ".join(dict.fromkeys(joined)))] += len(joined)
    others = Counter({language: count for language, count in counts.items() if language not in ("en", None)})
    return others.most_common(1)[0][0] if others.total() > MAX_OTHER_LANGUAGES * len(sample) else None


def language_of(text: str) -> str | None:
    """None where it is unclear."""
    language, chance = language_identifier().classify(text)
    return language if chance > 0.5 else None


@cache
def language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
