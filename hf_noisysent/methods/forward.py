"""Forward correction: Patrini et al., "Making Deep Neural Networks Robust to Label Noise", CVPR 2017."""

from .base import Batch, Classifier, Scored, predict
from .losses import through_noise
from .matrices import LossCorrection


class Forward(LossCorrection):
    """Fits the labels with the prediction as the noise matrix would corrupt it.

    Args:
        matrix: The noise matrix. By default it is estimated when the warm-up ends.
    """

    def score(self, model: Classifier, batch: Batch) -> Scored:
        noisy = through_noise(predict(model, batch.inputs), self.matrix.clamp(min=1e-30).log())
        return Scored(self.loss(batch.targets, noisy))
