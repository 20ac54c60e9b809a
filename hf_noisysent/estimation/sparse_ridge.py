"""A probe on a sparse table, which has too many columns for their sums of products to be kept."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor

# For rows of length 1.
PENALTY = 3.0
TOLERANCE = 0.05


def held_out_scores(table: sparse.csr_array, folds: Tensor, targets: Tensor) -> Tensor:
    """Each row's scores, from the `w` that minimises `|X w - y|^2 + PENALTY |w|^2` over the other folds."""
    scores = torch.zeros_like(targets)
    for fold in folds.unique():
        weights = fit(table, targets.numpy(), (folds != fold).numpy()[:, None])
        scores[folds == fold] = torch.from_numpy(table @ weights)[folds == fold]
    return scores


def fit(table: sparse.csr_array, targets: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """By conjugate gradients, for all classes at once. Rows are masked, since a copy would double the memory."""
    moments = table.T @ (targets * is_used)

    def product(weights: np.ndarray) -> np.ndarray:
        return (table.T @ (table @ weights.reshape(moments.shape) * is_used)).ravel() + PENALTY * weights

    system = LinearOperator((moments.size, moments.size), product, dtype=moments.dtype)
    return cg(system, moments.ravel(), rtol=TOLERANCE)[0].reshape(moments.shape)
