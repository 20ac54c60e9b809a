"""Reads class names as points on a scale, such as `4`, `two stars` or `very good`."""

import re
from collections.abc import Sequence

import numpy as np

from .labels import RATING

MIN_POINTS, MAX_POINTS = 3, 11
# Three sentiments are the usual classes, and not a scale.
MIN_WORDED_POINTS = 4
NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five")
STAR_COUNT = re.compile(rf"(\d(?:\.5)?|{'|'.join(NUMBER_WORDS)})[ _-]?(?:stars?|[\u2605\u2b50])")
STAR_SIGNS = re.compile(r"([\u2605\u2b50]+)\u2606*")
POLARITIES = {
    word: polarity
    for polarity, words in {
        -2: "terrible awful",
        -1: "negative bad poor dissatisfied unsatisfied disagree",
        0: "neutral mixed average fair okay ok",
        1: "positive good satisfied agree",
        2: "great excellent",
    }.items()
    for word in words.split()
}
DEGREES = {"": 1, "slightly": 0.25, "somewhat": 0.5, "very": 1.5, "strongly": 1.5, "extremely": 1.75}


def rating_scale_of(names: Sequence[str]) -> np.ndarray | None:
    """The classes as numbers, if each names a point of one scale. Points that are words count from 1."""
    if not MIN_POINTS <= len(names) <= MAX_POINTS:
        return None
    numbers, polarities = (np.array([read(name.casefold()) for name in names]) for read in (number_of, polarity_of))
    if are_distinct(numbers):
        return numbers
    if are_distinct(polarities) and len(names) >= MIN_WORDED_POINTS:
        return polarities.argsort().argsort() + 1.0
    return None


def are_distinct(points: np.ndarray) -> bool:
    return len(set(points[~np.isnan(points)])) == len(points)


def number_of(name: str) -> float:
    name = name.replace("\ufe0f", "")  # makes a star an emoji
    if match := RATING.fullmatch(name) or STAR_COUNT.fullmatch(name):
        return float(NUMBER_WORDS.index(match[1]) if match[1] in NUMBER_WORDS else match[1])
    return float(len(match[1])) if (match := STAR_SIGNS.fullmatch(name)) else np.nan


def polarity_of(name: str) -> float:
    degree, _, word = " ".join(re.findall(r"[^\W\d_]+", name)).rpartition(" ")
    return DEGREES.get(degree, np.nan) * POLARITIES.get(word, np.nan)
