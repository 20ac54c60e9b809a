"""Features from the words alone, which see cues that an encoder's summaries blur."""

import numpy as np
from scipy import sparse

from ..models.tokens import TokenTable
from .table import DiskTable

WIDTH = 384
BUCKETS = 2**20
FITTED_ROWS = CHUNK_ROWS = RARE_WORDS_ROWS = 10_000
MAX_TERMS, MAX_TERMS_TIMES_CLASSES = 30_000, 5_000_000
# Pairs are rarer than single tokens, so TF-IDF alone would let them drown those.
PAIR_WEIGHT = 0.5


def word_features(tokens: TokenTable, rows: np.ndarray) -> DiskTable | np.ndarray:
    """TF-IDF of tokens and token pairs, reduced to its main directions."""
    from sklearn.utils.extmath import randomized_svd

    sample = rows[:: len(rows) // FITTED_ROWS + 1]
    weights = TermWeights(tokens, sample, MAX_TERMS)
    if not len(weights.terms):
        return np.zeros((len(rows), 1), np.float16)
    _, sizes, directions = randomized_svd(weights.of(sample), WIDTH, n_iter=2, random_state=0)
    directions = np.ascontiguousarray(directions[sizes > 1e-3 * sizes[0]].T)
    table = DiskTable(len(rows), directions.shape[1], has_one_scale=True)
    for places in in_chunks(np.arange(len(rows))):
        table[places] = weights.of(rows[places]) @ directions
    return table


def all_word_features(tokens: TokenTable, rows: np.ndarray, classes: int) -> list[sparse.csr_array]:
    """TF-IDF as it is, where the rows are enough to teach the rarer words that the main directions leave out."""
    if len(rows) < RARE_WORDS_ROWS:
        return []
    weights = TermWeights(tokens, rows, MAX_TERMS_TIMES_CLASSES // classes)
    return [sparse.vstack([weights.of(chunk) for chunk in in_chunks(rows)], "csr")] if len(weights.terms) else []


class TermWeights:
    """TF-IDF of the commonest terms that occur in more than one of `rows`."""

    def __init__(self, tokens: TokenTable, rows: np.ndarray, most: int) -> None:
        texts_with = np.zeros(BUCKETS, np.int64)
        for chunk in in_chunks(rows):
            texts_with += np.bincount(term_counts(tokens, chunk).indices, minlength=BUCKETS)
        self.tokens, self.terms = tokens, np.argsort(-texts_with, kind="stable")[: min(most, (texts_with > 1).sum())]
        self.rarity = (np.log((1 + len(rows)) / (1 + texts_with[self.terms])) + 1).astype(np.float32)

    def of(self, rows: np.ndarray) -> sparse.csr_array:
        from sklearn.preprocessing import normalize

        weights = term_counts(self.tokens, rows)[:, self.terms]
        weights.data *= self.rarity[weights.indices]
        return normalize(weights, copy=False)


def in_chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // CHUNK_ROWS + 1)


def term_counts(tokens: TokenTable, rows: np.ndarray) -> sparse.csr_array:
    ids, texts = tokens.ids(rows).astype(np.int64), np.arange(len(rows)).repeat(tokens.lengths[rows])
    is_pair, half = texts[:-1] == texts[1:], BUCKETS // 2
    pairs = ((ids[:-1] + 1) * 500_009 + ids[1:])[is_pair]
    places = np.concatenate([texts, texts[1:][is_pair]]), np.concatenate([ids % half, half + pairs % half])
    ones = np.ones(len(places[0]), np.float32)
    counts = sparse.csr_array((ones, tuple(axis.astype(np.int32) for axis in places)), shape=(len(rows), BUCKETS))
    counts.data = (1 + np.log(counts.data)) * np.where(counts.indices < half, 1, PAIR_WEIGHT).astype(np.float32)
    return counts
