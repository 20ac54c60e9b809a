"""What follows when the classes are ratings, of which 4 is nearer to 5 than 1 is."""

import torch
from torch import Tensor

# In steps of the scale.
BLUR = 0.75
# Three classes would often pass by chance.
MIN_CLASSES, MIN_CORRELATION = 4, 0.75
# The mean of a smaller class is mostly chance, or it is a stray value such as 0 for no rating.
MIN_CLASS_SHARE = 0.02


def are_ordered(ratings: Tensor, scores: Tensor, given: Tensor) -> bool:
    """Numbers may be mere codes. They are ratings if classes with nearer numbers have more alike held-out scores."""
    sizes = given.sum(0)
    if (sizes > 0).sum() < MIN_CLASSES:
        return False
    is_large = sizes >= min(MIN_CLASS_SHARE * sizes.sum(), sizes.topk(MIN_CLASSES).values[-1])
    means = (given.T @ scores / sizes[:, None])[is_large]
    gaps = torch.stack([torch.pdist(means), torch.pdist(ratings[is_large, None])])
    return bool(torch.corrcoef(gaps)[0, 1] > MIN_CORRELATION)


def blur(ratings: Tensor) -> Tensor:
    """A matrix that shares each label with its neighbours, so that a probe learns a rating from theirs too."""
    steps = (ratings[:, None] - ratings) / ratings.sort().values.diff().median()
    return (-((steps / BLUR) ** 2) / 2).softmax(1)


def error_sizes(ratings: Tensor, probabilities: Tensor, labels: Tensor) -> Tensor:
    """If a row's label is wrong, how far from its class it is likely to be, as a share of the whole scale."""
    distances = (ratings[labels, None] - ratings).abs() / (ratings.max() - ratings.min())
    others = (probabilities + 1e-30) * (distances > 0)
    return (others * distances).sum(1) / others.sum(1)
