"""Whole reviews with star ratings become sentences that inherit the review's sentiment."""

import html
import logging
import re
from collections.abc import Sequence
from typing import Any, Literal

import langcodes
import numpy as np
import pyarrow as pa
import sentencex
from datasets import ClassLabel, Dataset

from ..errors import InputError
from .files.columns import listed
from .files.locating import Data, pick_split, read_splits
from .labelled import ReadingOptions, label_rows
from .labels import RATING
from .optional_columns import as_lists
from .rows import UNLABELLED, column_values, label_ids, soft_labels, take_rows, with_column

logger = logging.getLogger(__name__)

HTML_BREAK = re.compile(
    r"(?:</?(?:br|p|div|li|ul|ol|hr|h[1-6]|blockquote)(?:\s[^<>]*=[^<>]*)?\s*/?>\s*)+", re.IGNORECASE
)
HTML_STYLE = re.compile(r"</?(?:a|b|i|u|em|strong|span|font)(?:\s[^<>]*=[^<>]*)?>", re.IGNORECASE)
HTML_ENTITY = re.compile(r"&#?\w+;")  # with its semicolon, so that "R&B" and "this&not that" stay as they are
Scale = Sequence[float]  # the lowest and the highest rating


def ratings_of(names: Sequence[str]) -> np.ndarray | None:
    matches = [RATING.fullmatch(name) for name in names]
    return np.array([float(match[1]) for match in matches if match]) if all(matches) else None


def infer_scale(names: Sequence[str]) -> Scale | None:
    """The rating scale that these labels are on, or None where they are classes already."""
    ratings = ratings_of(names)
    if ratings is None or set(ratings) <= {-1, 0, 1}:
        return None
    if ratings.min() >= 0.5 and 4 <= ratings.max() <= 5:
        return 1, 5
    if ratings.min() >= 1 and 8 <= ratings.max() <= 10:
        return 1, 10
    raise InputError(f"The ratings {listed(names)} fit no usual scale. Give it with --rating-scale LOW HIGH.")


def sentiments_of(names: Sequence[str], scale: Scale) -> list[str]:
    """The bottom third of the scale is negative, and the top third positive."""
    low, high = scale
    ratings = ratings_of(names)
    if ratings is None or low >= high or ratings.min() < low - 0.5 or ratings.max() > high:
        raise InputError(f"The labels {listed(names)} are not all ratings from {low:g} to {high:g}.")
    thirds = 3 * (ratings - low) / (high - low)
    return ["negative" if third <= 1 else "positive" if third >= 2 else "neutral" for third in thirds]


def split_reviews(
    reviews: Data,
    *,
    scale: Scale | None = None,
    neutral: Literal["drop", "keep"] = "drop",
    language: str = "en",
    **options: Any,
) -> Dataset:
    """Split reviews into sentences, each with its review's label and `group`.

    Args:
        reviews: Anything that `load_labelled_file` reads.
        scale: The lowest and highest rating. 1 to 5 and 1 to 10 are recognised. Labels that
            are not ratings are inherited as they are.
        neutral: Whether middling ratings are dropped, or kept as a third class.
        language: The language's code, such as `de` or `pt-BR`, for its abbreviations and punctuation.
        options: As for `load_labelled_file`.
    """
    reading = ReadingOptions(**options)
    frame = pick_split(read_splits(reviews, reading.encoding, reading.named_columns), "train")
    return rated_sentences(label_rows(frame, reading, fractions=True).dataset, scale, neutral, language)


def rated_sentences(rated: Dataset, scale: Scale | None, neutral: str, language: str) -> Dataset:
    """Each sentence keeps every column of its review."""
    if neutral not in ("drop", "keep"):
        raise InputError(f"neutral must be 'drop' or 'keep', not {neutral!r}.")
    language = language_code(language)
    if scale := scale or infer_scale(rated.features["label"].names):
        rated = with_sentiments(rated, scale, neutral)
    labels = label_ids(rated)
    if dropped := int((labels == UNLABELLED).sum()):
        logger.info(f"Left out {dropped:,} reviews with a middling rating; --neutral keep keeps them.")
    if "group" not in rated.features:
        rated = with_column(rated, "group", np.arange(len(rated)))
    sentences = [
        [] if label == UNLABELLED else split_sentences(text, language)
        for text, label in zip(column_values(rated, "text"), labels, strict=True)
    ]
    texts = pa.chunked_array([[sentence for review in sentences for sentence in review]], pa.large_string())
    # The reviews' texts are taken off first, or each would be copied for every sentence.
    rows = with_column(rated, "text", np.zeros(len(rated), bool))
    rows = with_column(take_rows(rows, np.arange(len(rated)).repeat(list(map(len, sentences)))), "text", texts)
    logger.info(f"Split the reviews into {len(texts):,} sentences. Each inherits the label of its review.")
    return with_column(rows, "inherited", np.ones(len(texts), bool))


def with_sentiments(rated: Dataset, scale: Scale, neutral: str) -> Dataset:
    """Ratings become sentiments, in each column that holds a class. A dropped rating is `UNLABELLED`."""
    ratings = rated.features["label"].names
    sentiments = sentiments_of(ratings, scale)
    logger.info("Ratings: " + ", ".join(map(" ".join, zip(ratings, sentiments, strict=True))))
    names = ["negative", "positive"] if neutral == "drop" else ["negative", "neutral", "positive"]
    places = np.array([names.index(name) if name in names else UNLABELLED for name in sentiments])
    if "soft_label" in rated.features:
        shares = soft_labels(rated) @ (places[:, None] == np.arange(len(names))) + 1e-9
        rated = with_column(rated, "soft_label", as_lists(shares / shares.sum(1, keepdims=True)))
    for column in {"label", "given_label"} & set(rated.features):
        ids = np.append(places, UNLABELLED)[column_values(rated, column)]
        rated = with_column(rated, column, ids, ClassLabel(names=names) if column == "label" else None)
    return rated


def language_code(language: str) -> str:
    """sentencex knows `de`, and quietly uses English rules for `DE`, `de-DE` or `deu`."""
    if not langcodes.tag_is_valid(language):
        raise InputError(f"--language {language} is not a language code, such as en, de or pt-BR.")
    return langcodes.Language.get(language).language or "en"


def without_html(text: str) -> str:
    """Reviews from web pages keep tags and entities. A tag that ends a line ends the sentence."""
    text = HTML_STYLE.sub("", HTML_BREAK.sub("\n\n", text))
    return HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def split_sentences(text: str, language: str) -> list[str]:
    sentences: list[str] = []
    for piece in sentencex.segment(language, without_html(text)):
        # Stray punctuation and emoticons belong to the sentence before them.
        if sentences and not any(map(str.isalnum, piece)):
            sentences[-1] += piece
        else:
            sentences.append(piece)
    return [sentence.strip() for sentence in sentences if sentence.strip()]
