"""Linear probes on frozen features."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
# Inherited labels would choose a light penalty, to fit the topics that their errors follow.
INHERITED_PENALTY = 10.0
FOLDS = 5


class Probe(NamedTuple):
    weight: Tensor  # (features, classes)
    bias: Tensor
    held_out: Tensor  # each row's scores from a probe that never saw it


def ridge_path(features: Tensor, targets: Tensor, penalties: Sequence[float]) -> list[tuple[Tensor, Tensor]]:
    """Class-balanced ridge regression on standardised features: (weight, bias) for each penalty."""
    shares = targets @ (1 / targets.sum(0).clamp(min=1))
    shares = (shares / shares.sum())[:, None]
    mean, spread = (shares * features).sum(0), features.std(0, correction=0)
    # A saturated feature varies only by rounding, which standardising would blow up.
    spread = spread.clamp(min=float(spread[spread > 0].median().nan_to_num(1.0)) / 4)
    scaled = (features - mean).div_(spread).mul_(shares.sqrt())
    values, vectors = torch.linalg.eigh((scaled.T @ scaled).double())
    projected = vectors.T @ (scaled.T @ (targets * shares.sqrt())).double()
    weights = [(vectors @ (projected / (values[:, None] + penalty))).float() / spread[:, None] for penalty in penalties]
    return [(weight, -mean @ weight) for weight in weights]


def fit_probe(features: Tensor, targets: Tensor, folds: Sequence[tuple[Tensor, Tensor]], is_inherited: bool) -> Probe:
    """`folds` are (rows to train on, rows to score). The penalty whose scores best follow the labels wins."""
    penalties = (INHERITED_PENALTY,) if is_inherited else PENALTIES
    held_out = targets.new_zeros(len(penalties), *targets.shape)
    for train, scored in folds:
        if train.any():
            for place, (weight, bias) in enumerate(ridge_path(features[train], targets[train], penalties)):
                held_out[place, scored] = features[scored] @ weight + bias
    balance = (targets @ targets.sum(0).clamp(min=1).rsqrt())[:, None]
    centred = (targets - 1 / targets.shape[1]) * balance
    best = int(F.cosine_similarity((held_out * balance).flatten(1), centred.flatten()[None]).argmax())
    return Probe(*ridge_path(features, targets, [penalties[best]])[0], held_out[best].clone())
