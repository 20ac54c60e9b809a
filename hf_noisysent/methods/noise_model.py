"""How labels go wrong, fitted to scores from models that did not train on the rows they score."""

from typing import NamedTuple

import torch
from torch import Tensor

MAX_NOISE_MODEL_CELLS = 2_000_000
# Pseudo-counts for each class: labels are presumed right until enough rows say otherwise.
PRIOR_RIGHT, PRIOR_WRONG = 4.0, 0.1
# Under heavy noise, "a good probe and many flips" fits as well as "a poor probe and none". A prior on
# the spread of the clean logits, centred on what probes reach on clean data, breaks that tie.
USUAL_LOGIT_SPREAD, LOG_SPREAD_DEVIATION = 2.0, 0.5
BIAS_DEVIATION = 1.5
# How far, before the data says more, views differ in weight, and classes in the log of their flip rate.
SLOPE_DEVIATION, LOG_RATE_DEVIATION = 0.25, 0.3
MIXING_DEVIATION = 1.5  # shared out between the classes
# Crowd workers miss the others' vote on a third of the hardest sentences, at five times the odds of the easiest.
HARD_TEXT_RATE, MAX_HARD_TEXT_ODDS = 0.32, 5.0
MIN_SKILL = 3.0  # standard errors above chance
MIN_GROUPS, MIN_MEAN_GROUP_SIZE = 20, 1.5


class NoiseModel(NamedTuple):
    """P(class | text) = softmax((scores . slopes) mixing + bias), and `matrix[i, j]` = P(label j | class i).

    Least squares underrates a class that lies between others, as neutral does. Without `mixing`
    to mend that, its labels would pass for flips.
    """

    slopes: Tensor
    mixing: Tensor
    bias: Tensor
    matrix: Tensor

    def logits(self, scores: Tensor) -> Tensor:
        return scores @ self.slopes @ self.mixing + self.bias


def posterior(logits: Tensor, targets: Tensor, matrix: Tensor) -> Tensor:
    """Each row's class, given both its text (`logits`) and its label (`targets`)."""
    return (logits + (targets @ matrix.T + 1e-30).log()).softmax(1)


def wrong_share(noise: NoiseModel, scores: Tensor, targets: Tensor) -> float:
    return 1 - float((posterior(noise.logits(scores), targets, noise.matrix) * targets).sum(1).mean())


def allowing_for_hard_texts(beliefs: Tensor, targets: Tensor) -> Tensor:
    """Raise each label's odds of being wrong, from those of clear texts to those of doubtful ones.

    The matrix is fitted where the class is clear. People err more where it is not, and one label a
    text cannot show by how much. It matters little for clear texts, whose odds are extreme anyway.
    """
    rate = (1 - (beliefs * targets).sum(1).mean()).clamp(min=1e-9)
    factor = (HARD_TEXT_RATE / (1 - HARD_TEXT_RATE) * (1 - rate) / rate).clamp(1, MAX_HARD_TEXT_ODDS)
    raised = beliefs * (factor - (factor - 1) * targets)
    return raised / raised.sum(1, keepdim=True)


def fit_flips(scores: Tensor, targets: Tensor, flips: bool = True) -> NoiseModel:
    """The likeliest model under the priors above, from scores of shape (rows, classes, views).

    Where the scores are extreme the class is certain, so labels that disagree there are flips.
    Without `flips`, this only calibrates the scores.
    """
    classes = targets.shape[1]
    stride = 1 + targets.numel() // MAX_NOISE_MODEL_CELLS
    scores, targets = scores[::stride].double(), targets[::stride].double()
    spread = scores.std((0, 1)) + 1e-9
    same = torch.eye(classes).to(scores)
    prior = same * PRIOR_RIGHT + (1 - same) * PRIOR_WRONG / (classes - 1)
    slopes, bias = torch.full_like(spread, USUAL_LOGIT_SPREAD / len(spread)), scores.new_zeros(classes)
    logits = same * torch.tensor(5.0 * classes).log()
    mixing = torch.zeros_like(same)
    unknowns = [value.requires_grad_() for value in (slopes, mixing, bias, logits)]
    optimizer = torch.optim.LBFGS(unknowns, max_iter=200, history_size=20, line_search_fn="strong_wolfe")

    def model() -> NoiseModel:
        if flips:
            return NoiseModel(slopes / spread, same + mixing, bias, logits.softmax(1))
        return NoiseModel(slopes / spread, same, bias, same * 0.999 + 0.001 / classes)

    def objective() -> Tensor:
        optimizer.zero_grad()
        noise = model()
        clean = noise.logits(scores)
        likelihood = (targets * (clean.softmax(1) @ noise.matrix + 1e-12).log()).sum()
        sharpness = ((clean - clean.mean(0)).var() + 1e-9).sqrt() / USUAL_LOGIT_SPREAD
        rates = (1 - noise.matrix.diagonal() + 1e-4).log()
        surprises = (
            sharpness.log() / LOG_SPREAD_DEVIATION if flips else slopes / 10,
            (slopes - slopes.mean()) / SLOPE_DEVIATION,
            (rates - rates.mean()) / LOG_RATE_DEVIATION,
            mixing * classes / MIXING_DEVIATION,
            bias / BIAS_DEVIATION,
        )
        belief = (prior * logits.log_softmax(1)).sum() - sum(surprise.square().sum() for surprise in surprises) / 2
        loss = -(likelihood + belief) / len(targets)
        loss.backward()
        return loss

    with torch.enable_grad():
        optimizer.step(objective)
    return NoiseModel(*(value.detach().float() for value in model()))


def fit_noise_model(scores: Tensor, targets: Tensor, sources: Tensor | None = None) -> NoiseModel:
    """`scores` are (rows, classes, views), centred over classes. `sources` are from `label_sources`."""
    if sources is not None:
        return fit_inherited(scores, targets, sources)
    # Scores that know nothing of the labels are no ground for doubting them.
    return fit_flips(scores, targets, flips=skill(scores, targets) >= MIN_SKILL)


def skill(scores: Tensor, targets: Tensor) -> float:
    """How far the best view's agreement with the labels is above chance, in standard errors."""
    agreement = ((scores - scores.mean(0)) * (targets - targets.mean(0))[:, :, None]).sum(1)
    return float((agreement.sum(0) / (agreement.std(0) * len(scores) ** 0.5 + 1e-9)).max())


def label_sources(labels: Tensor, groups: Tensor | None) -> Tensor | None:
    """The groups, if rows inherit their labels from them, as the sentences of a review do."""
    if groups is None:
        return None
    count = int(groups.max()) + 1
    kinds = len((groups * (labels.max() + 1) + labels).unique())
    is_inherited = count >= MIN_GROUPS and len(labels) >= MIN_MEAN_GROUP_SIZE * count and kinds <= 1.02 * count
    return groups if is_inherited else None


def group_means(values: Tensor, groups: Tensor) -> Tensor:
    sums = values.new_zeros(int(groups.max()) + 1, values.shape[1]).index_add_(0, groups, values)
    return sums / torch.bincount(groups)[:, None]


def fit_inherited(scores: Tensor, targets: Tensor, groups: Tensor) -> NoiseModel:
    """For labels that describe a group, many of whose rows say nothing either way.

    Those rows make a fit to rows too timid, and a fit to group means is too bold for one row, so
    the slope is the geometric mean of the two. There is no bias, because the classes' shares
    among groups say little about their shares among rows.
    """
    by_row = fit_flips(scores, targets, flips=False)
    means = group_means(scores @ by_row.slopes, groups)[:, :, None]
    slopes = by_row.slopes * fit_flips(means, group_means(targets, groups), flips=False).slopes.abs().sqrt()
    joint = (scores @ slopes).softmax(1).T @ targets + 1e-6
    return NoiseModel(slopes, by_row.mixing, torch.zeros_like(by_row.bias), joint / joint.sum(1, keepdim=True))
