"""A trained CNN's predictions from look-ups, sums and a maximum."""

from typing import Any

import torch
from torch import Tensor

from .convolution import PackedTexts


class FoldedCNN:
    """Multiplies the filters into each token's vector once, when the token first occurs.

    The model's weights must not change while this is in use.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.kernel = model, model.netab.encoder.weight.flatten(0, 1)
        tokens = model.get_input_embeddings().num_embeddings
        # Memory is taken only as rows are written. The last one stands for "outside the text".
        self.responses = self.kernel.new_empty(tokens + 1, len(self.kernel))
        self.responses[-1] = 0
        self.is_known = self.kernel.new_zeros(tokens, dtype=torch.bool)

    @torch.no_grad()
    def learn(self, tokens: Tensor) -> None:
        is_new = torch.zeros_like(self.is_known).index_fill_(0, tokens, True) & ~self.is_known
        for new in is_new.nonzero()[:, 0].split(1024):
            self.responses[new] = self.model.get_input_embeddings()(new) @ self.kernel.T
        self.is_known |= is_new

    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        """For tokens that `learn` has been given."""
        mask = inputs["attention_mask"].bool()
        texts = PackedTexts(self.responses, inputs["input_ids"][mask], mask.sum(1))
        return self.model.classifier(self.model.netab.encoder(texts, is_folded=True))
