"""The probes that read the words alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from hf_noisysent.data.rows import make_dataset
from hf_noisysent.estimation import sparse_ridge
from hf_noisysent.evidence.label_evidence import LabelEvidence
from hf_noisysent.evidence.labels import Labels
from hf_noisysent.features import words
from hf_noisysent.features.reading import Texts
from hf_noisysent.models.tokens import TokenTable


def table_of(ids):
    return TokenTable({"input_ids": pa.chunked_array([ids.tolist()])}, pad_id=0)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"RARE_WORDS_ROWS": 500, "CHUNK_ROWS": 300, "WIDTH": 8}.items():
        monkeypatch.setattr(words, name, value)


def test_the_sparse_probe_is_ridge_regression(monkeypatch):
    monkeypatch.setattr(sparse_ridge, "TOLERANCE", 1e-6)
    random = np.random.default_rng(0)
    table = random.random((60, 200), np.float32) * (random.random((60, 200)) < 0.1)
    targets, folds = random.standard_normal((60, 3), np.float32), np.arange(60) % 4
    ours = sparse_ridge.held_out_scores(sparse.csr_array(table), torch.from_numpy(folds), torch.from_numpy(targets))
    ridge = Ridge(sparse_ridge.PENALTY, fit_intercept=False)
    np.testing.assert_allclose(ours, cross_val_predict(ridge, table, targets, cv=PredefinedSplit(folds)), atol=1e-4)


def test_term_weights_are_tf_idf_of_the_terms_that_recur():
    tokens, rows = table_of(np.random.default_rng(0).integers(60, size=(700, 6))), np.arange(700)
    counts = words.term_counts(tokens, rows)
    expected = TfidfTransformer().fit_transform(counts[:, (counts > 0).sum(0) > 1])
    (ours,) = words.all_word_features(tokens, rows, classes=2)
    assert ours.shape == expected.shape
    np.testing.assert_allclose((ours @ ours.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5)
    assert words.all_word_features(tokens, rows[:499], classes=2) == []


def test_a_large_file_is_judged_by_its_rare_words_too():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=3000)
    ids = 2 * random.integers(400, size=(3000, 3)) + truth[:, None]  # 400 words a class, in 8 main directions
    is_wrong = random.random(3000) < 0.1
    rows = make_dataset(pd.Series(map(str, ids)), truth ^ is_wrong, ["even", "odd"])
    evidence = LabelEvidence.of_texts(Labels.of_dataset(rows, 2), (None, Texts(table_of(ids))))
    assert average_precision_score(is_wrong, evidence.beliefs.suspicion) > 0.95
