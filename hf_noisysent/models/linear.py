"""Bag-of-words baselines, on scikit-learn."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from .netab.tokenizer import word_splitter

# (training texts, labels, classes) -> a function from texts to class probabilities
Baseline = Callable[[Sequence[str], np.ndarray, int], Callable[[Sequence[str]], np.ndarray]]


def fit_tfidf(texts: Sequence[str], labels: np.ndarray, classes: int) -> Callable[[Sequence[str]], np.ndarray]:
    """TF-IDF of words and word pairs, and logistic regression."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    # Many classes times many features would take gigabytes.
    words = TfidfVectorizer(
        token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True, max_features=1_000_000 // classes
    )
    model = LogisticRegression(alpha=0.5, max_iter=200).fit(words.fit_transform(texts), labels)

    def probabilities(texts: Sequence[str]) -> np.ndarray:
        result = np.zeros((len(texts), classes))
        result[:, model.classes_] = model.predict_proba(words.transform(texts))
        return result

    return probabilities


def log_count_ratio(presence: Any, is_class: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    inside, outside = (alpha + np.asarray(presence[rows].sum(0)).ravel() for rows in (is_class, ~is_class))
    return np.log((inside / inside.sum()) / (outside / outside.sum()))


def fit_nbsvm(
    texts: Sequence[str], labels: np.ndarray, classes: int, ngrams: int, beta: float = 0.25
) -> Callable[[Sequence[str]], np.ndarray]:
    """NBSVM (Wang and Manning, "Baselines and Bigrams", ACL 2012), one class against the rest.

    An SVM over naive Bayes log-count ratios, whose weights are pulled towards their mean size.
    """
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.svm import LinearSVC

    splitter = word_splitter([])

    def split(text: str) -> list[str]:
        return [word for word, _ in splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(text))]

    words = CountVectorizer(tokenizer=split, token_pattern=None, ngram_range=(1, ngrams), binary=True)
    presence = words.fit_transform(texts)
    weights, biases = np.zeros((presence.shape[1], classes)), np.full(classes, -np.inf)
    for label in np.unique(labels):
        ratio = log_count_ratio(presence, labels == label)
        svm = LinearSVC(C=1, random_state=0, max_iter=5000).fit(presence.multiply(ratio).tocsr(), labels == label)
        weights[:, label] = ratio * ((1 - beta) * np.abs(svm.coef_).mean() + beta * svm.coef_[0])
        biases[label] = beta * svm.intercept_[0]
    return lambda texts: softmax(words.transform(texts) @ weights + biases, axis=1)


BASELINES: dict[str, Baseline] = {
    "tfidf": fit_tfidf,
    "nbsvm-uni": partial(fit_nbsvm, ngrams=1),
    "nbsvm-bi": partial(fit_nbsvm, ngrams=2),
}
