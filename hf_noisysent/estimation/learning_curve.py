"""How many rows a probe needs, by what held-out rows gain from more of them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .ridge import Probe, held_out_cosine, own_sums

# A rare class is read as if it had at least this share of what an even split would give it.
LEAST_CLASS_SHARE = 0.25
UNLABELLED_SHARE = 0.25
# Every sample has this many rows of each class, however many classes there are.
LEAST_CLASS_ROWS = 16


def entry_sizes(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each row, the size from which a growing sample includes it. Each class's rows enter by their `order`.

    Rows without a label, which is then negative, come on top of that size.
    """
    sizes, has_label = np.zeros(len(labels)), labels >= 0
    least_share = LEAST_CLASS_SHARE / len(np.unique(labels[has_label]))
    for label in np.unique(labels):
        rows = order[labels[order] == label]
        share = max(len(rows) / has_label.sum(), least_share) if label >= 0 else UNLABELLED_SHARE
        sizes[rows] = np.arange(len(rows)) / share
        sizes[rows[: LEAST_CLASS_ROWS * (label >= 0)]] = 0
    return sizes


def doubling_gain(probe: Probe, targets: Tensor, penalties: Sequence[float]) -> float:
    """The share of the probe's held-out cosine with `targets` that it owes to the second half of its rows.

    Random flips shrink both cosines alike, so the share does not depend on them. A ridge regression's excess error
    falls as 1 / rows, so all further rows together would add about as much again.
    """
    own_moments, own_grams = own_sums(probe.moments(targets)), own_sums(probe.grams)
    folds = len(own_grams)

    def skill(seen: int) -> float:
        """Each fold is scored by a fit to the `seen` folds after it."""
        steps = (torch.arange(folds) - torch.arange(folds)[:, None]) % folds
        shares = ((steps > 0) & (steps <= seen)) * folds / seen
        grams, sums = torch.tensordot(shares, own_grams, 1), torch.tensordot(shares, own_moments, 1)
        fits = (torch.linalg.solve(grams + penalty * torch.eye(len(probe.mean)), sums) for penalty in penalties)
        return max(held_out_cosine(weights, own_moments, own_grams) for weights in fits)

    half = (folds - 1) // 2
    whole = skill(2 * half) if half else 0.0
    return 1 - skill(half) / whole if whole > 0 else 1.0
