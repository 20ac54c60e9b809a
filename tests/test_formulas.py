"""Losses, methods and metrics against their definitions."""

import math
from types import SimpleNamespace

import evaluate
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score
from sklearn.svm import LinearSVC
from torch.nn import functional as F

from hf_noisysent import InputError, smoothed_kl_loss
from hf_noisysent.methods import METHODS
from hf_noisysent.methods.base import Batch
from hf_noisysent.methods.losses import resolve_smoothing
from hf_noisysent.metrics import classification
from hf_noisysent.metrics.scores import calibration_error, score_predictions
from hf_noisysent.models.linear import fit_nbsvm

MATRIX = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.0, 0.4, 0.6]])
PROBABILITIES = np.random.default_rng(0).dirichlet([0.5] * 3, 200)
LABELS = np.random.default_rng(1).integers(3, size=200)


class FixedModel:
    config = SimpleNamespace(num_labels=3)

    def __call__(self):
        return SimpleNamespace(logits=torch.tensor(PROBABILITIES).log().float())


def losses(method, labels=LABELS):
    labels = torch.tensor(labels)
    return (
        method(FixedModel(), Batch({}, labels, F.one_hot(labels, 3).float(), None, None), "main")
        .losses.detach()
        .numpy()
    )


def begun(name, **options):
    method = METHODS[name](FixedModel(), **options)
    method.begin(FixedModel(), SimpleNamespace(labels=torch.tensor(LABELS), read=lambda reader: reader({})))
    return method


@given(st.integers(2, 6), st.floats(0, 0.99))
def test_smoothing_is_kl_and_has_the_stock_gradient(classes, factor):
    torch.manual_seed(0)
    logits, labels = torch.randn(7, classes, requires_grad=True), torch.randint(classes, (7,))
    loss = smoothed_kl_loss(logits, labels, factor / classes)
    target = (1 - factor) * np.eye(classes)[labels] + factor / classes
    assert loss.item() == pytest.approx(stats.entropy(target, logits.softmax(1).detach(), axis=1).mean(), abs=1e-5)
    stock = F.cross_entropy(logits, labels, label_smoothing=factor)
    torch.testing.assert_close(torch.autograd.grad(loss, logits), torch.autograd.grad(stock, logits))
    torch.testing.assert_close(smoothed_kl_loss(logits, labels, 0), F.cross_entropy(logits, labels))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_huge_half_precision_logits_stay_finite(dtype):
    logits = torch.tensor([[1e4, -1e4]] * 8, dtype=dtype, requires_grad=True)
    loss = smoothed_kl_loss(logits, torch.ones(8, dtype=torch.long), 0.1)
    loss.backward()
    assert loss.item() == pytest.approx(0.9 * 2e4, rel=0.01)
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize(("label", "smoothing"), [(0, 0.5), (0, -0.1), (0, math.nan), (2, 0), (-1, 0), (0, "LS5")])
def test_impossible_losses_are_refused(label, smoothing):
    with pytest.raises(InputError):
        smoothed_kl_loss(torch.zeros(1, 2), torch.tensor([label]), smoothing)


def test_levels_give_table_1s_targets():
    kept = [[1 - k * resolve_smoothing(f"LS{level}", k) for level in (1, 2, 3, 4)] for k in (3, 2)]
    np.testing.assert_allclose(kept, [[0.97, 0.925, 0.85, 0.7], [0.98, 0.9, 0.8, 0.7]])


def test_forward():
    expected = -np.log((PROBABILITIES @ MATRIX)[range(200), LABELS])
    np.testing.assert_allclose(losses(METHODS["forward"](FixedModel(), MATRIX)), expected, atol=1e-5)


def test_backward_is_unbiased():
    method = METHODS["backward"](FixedModel(), MATRIX)
    by_label = np.stack([losses(method, np.full(200, label)) for label in range(3)], 1)
    np.testing.assert_allclose(by_label @ MATRIX.T, -np.log(PROBABILITIES), atol=1e-4)


def test_the_matrix_is_estimated_at_the_97th_percentile():
    anchors = [np.flatnonzero(column == np.percentile(column, 97, method="lower"))[0] for column in PROBABILITIES.T]
    np.testing.assert_allclose(begun("forward").matrix, PROBABILITIES[anchors], atol=1e-6)


def confusions():
    predicted = PROBABILITIES.argmax(1)
    return np.array([[np.mean(LABELS[predicted == i] == j) for j in range(3)] for i in range(3)])


def test_adaptation_starts_from_the_confusion_matrix():
    expected = -np.log((PROBABILITIES @ confusions())[range(200), LABELS])
    np.testing.assert_allclose(losses(begun("adaptation")), expected, atol=1e-4)


def test_masking_adds_the_distance_from_its_prior():
    method, prior = begun("masking", strength=2.0), np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]])
    assert (method.matrix_logits.softmax(1).detach().numpy()[prior == 0] < 0.01).all()
    method.matrix_logits.data = torch.tensor(MATRIX + 1e-9).log().float()
    distance = np.abs(1 / (1 + np.exp(-(MATRIX - 0.05) / 0.005)) - prior).mean()
    expected = -np.log((PROBABILITIES @ MATRIX)[range(200), LABELS]) + 2 * distance
    np.testing.assert_allclose(losses(method), expected, atol=1e-4)


def test_nbsvm():
    texts, labels = ["a a b", "a c", "b c", "c c", "a"], np.array([1, 1, 0, 0, 1])
    presence = np.array([[word in text for word in "abc"] for text in texts], float)
    p, q = 1 + presence[labels == 1].sum(0), 1 + presence[labels == 0].sum(0)
    features = presence * np.log((p / p.sum()) / (q / q.sum()))
    svm = LinearSVC(C=1).fit(features, labels)
    margins = features @ (0.75 * np.abs(svm.coef_).mean() + 0.25 * svm.coef_[0]) + 0.25 * svm.intercept_
    ours = np.log(fit_nbsvm(texts, labels, 2, ngrams=1)(texts))
    np.testing.assert_allclose((ours[:, 1] - ours[:, 0]) / 2, margins, atol=1e-3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_scores_equal_scikit_learn_and_scipy(pairs):
    predicted, true = np.array(pairs).T
    scores = score_predictions(np.eye(4)[predicted], true, "abcd")
    assert scores["accuracy"] == pytest.approx(accuracy_score(true, predicted))
    assert scores["macro_f1"] == pytest.approx(f1_score(true, predicted, average="macro"))
    assert list(scores["f1"].values()) == pytest.approx(
        f1_score(true, predicted, labels=range(4), average=None, zero_division=0)
    )
    interval = stats.binomtest(int((predicted == true).sum()), len(true)).proportion_ci(method="wilson")
    assert scores["accuracy_interval"] == pytest.approx(interval, abs=1e-6)


def test_calibration_error():
    probabilities = np.array([[0.9, 0.1]] * 4 + [[0.4, 0.6]] * 4)
    assert calibration_error(probabilities, np.array([0, 0, 0, 1, 1, 1, 1, 1])) == pytest.approx((0.15 + 0.4) / 2)


def test_evaluate_loads_the_metric_by_path():
    assert evaluate.load(classification.__file__).compute(predictions=[0, 1], references=[0, 0])["accuracy"] == 0.5
