"""Probes: ridge regressions on frozen features, gathered chunk by chunk and cross-validated."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
CHUNK_ROWS = 8192
SKILL_POWER = 3


class Features(Protocol):
    """A table of rows by features that need not be in memory."""

    # If its columns' spreads mean something, a table sets `has_one_scale`, and they are scaled all alike.

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> np.ndarray: ...


class Probe:
    """Minimises `|X w - y|^2 / rows + penalty * |w|^2` for standardised features X and centred targets y.

    Least squares moves little for a wrong label, and needs only sums over rows. So the features are read in
    chunks, and a fit without one fold is the fit to all rows less that fold's sums.

    Args:
        features: One row for each text.
        folds: Each row's fold. Reading is fastest when they are in order.
    """

    def __init__(self, features: Features, folds: Tensor) -> None:
        self.features, self.folds = features, folds
        self.standardise()
        grams = torch.zeros(int(folds.max()) + 1, len(self.mean), len(self.mean))
        for fold, _, values in self.chunks():
            grams[fold].addmm_(values.T, values, alpha=1 / len(folds))
        # The last one leaves out no fold.
        self.grams = torch.cat([grams.sum(0) - grams, grams.sum(0, keepdim=True)])
        self.factorised = (0.0, torch.empty(0))

    def standardise(self) -> None:
        sample = torch.from_numpy(self.features[:: len(self.folds) // CHUNK_ROWS + 1]).float()
        self.mean, spread = sample.mean(0), sample.std(0, correction=0)
        if getattr(self.features, "has_one_scale", False):
            spread = spread.square().mean().sqrt().expand_as(spread)
        # A saturated feature varies only by rounding, which standardising would blow up.
        self.spread = spread.clamp(min=float(spread[spread > 0].median().nan_to_num(1.0)) / 4)

    def rows(self, rows: slice | np.ndarray) -> Tensor:
        return (torch.from_numpy(self.features[rows]).float() - self.mean).div_(self.spread)

    def chunks(self) -> Iterator[tuple[int, slice, Tensor]]:
        """Runs of rows from one fold, as (fold, their places, their standardised features)."""
        folds, sizes = self.folds.unique_consecutive(return_counts=True)
        for fold, size, end in zip(folds.tolist(), sizes.tolist(), sizes.cumsum(0).tolist(), strict=True):
            for start in range(end - size, end, CHUNK_ROWS):
                rows = slice(start, min(start + CHUNK_ROWS, end))
                yield fold, rows, self.rows(rows)

    def moments(self, targets: Tensor) -> Tensor:
        sums = torch.zeros(len(self.grams), len(self.mean), targets.shape[1])
        for fold, rows, values in self.chunks():
            sums[fold].addmm_(values.T, targets[rows], alpha=1 / len(targets))
        return sums.sum(0) - sums

    def solve(self, moments: Tensor, penalty: float) -> Tensor:
        """The weights without each fold, and then with all of them."""
        if self.factorised[0] != penalty:
            self.factorised = (penalty, torch.linalg.cholesky(self.grams + penalty * torch.eye(len(self.mean))))
        return torch.cholesky_solve(moments, self.factorised[1])

    def held_out(self, targets: Tensor, penalty: float) -> Tensor:
        """Each row's scores, from the fit that left out its fold."""
        weights = self.solve(self.moments(targets), penalty)
        # Small results, kept between the chunks, would stop their memory from being used again.
        scores = weights.new_empty(len(targets), weights.shape[2])
        for fold, rows, values in self.chunks():
            scores[rows] = values @ weights[fold]
        return scores

    def best_penalty(self, targets: Tensor, penalties: Sequence[float] = PENALTIES) -> float:
        """The one whose held-out scores have the highest cosine with the targets. It needs only the sums."""
        moments = self.moments(targets)
        own_moments, own_grams = own_sums(moments), own_sums(self.grams)

        def cosine(penalty: float) -> float:
            return held_out_cosine(self.solve(moments, penalty)[:-1], own_moments, own_grams)

        return max(penalties, key=cosine)

    def linear_map(self, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
        """The fit to all rows, as a weight of shape (features, classes) and a bias for the raw features."""
        weight = self.solve(self.moments(targets), penalty)[-1] / self.spread[:, None]
        return weight, -self.mean @ weight


def own_sums(sums: Tensor) -> Tensor:
    """Each fold's own sums, from those without each fold and then with all of them."""
    return sums[-1] - sums[:-1]


def held_out_cosine(weights: Tensor, moments: Tensor, grams: Tensor) -> float:
    """Of the scores with the targets, times the targets' length. Each fold has its own weights and sums."""
    return float((weights * moments).sum() / (weights * (grams @ weights)).sum().clamp(min=1e-20).sqrt())


def contrasts(labels: Tensor) -> Tensor:
    """Class distributions as a probe's targets: centred, and scaled so that rare classes count. A zero row stays 0."""
    shares = labels.sum(0) / labels.sum().clamp(min=1e-9)
    return (labels - labels.sum(1, keepdim=True) * shares) / (shares + 1 / len(labels)).sqrt()


def standardised(scores: Tensor) -> Tensor:
    """Each class's scores at mean 0 and deviation 1, which forgets how common the class is among the labels."""
    return (scores - scores.mean(0)) / (scores.std(0, correction=0) + 1e-9)


def shares_by_skill(scores: Tensor, targets: Tensor) -> Tensor:
    """A weight for each probe in `scores`. Probes of like skill count alike, and one that stands out counts most."""
    cosines = torch.cosine_similarity(scores.flatten(0, 1), targets.flatten()[:, None], dim=0)
    shares = cosines.clamp(min=0.1) ** SKILL_POWER
    return shares / shares.sum()
