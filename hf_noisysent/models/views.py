"""Several summaries of a text from one pass through a model.

Which layer knows a task best differs between encoders and tasks: a sentence encoder's last layer
keeps the topic and loses much of the sentiment.
"""

from typing import Any

import torch
from torch import Tensor

from .heads import input_of, linear_layers, without_adapter

# (share of the depth, whether tokens are averaged or the first is taken), the most useful first.
PLACES = ((1, True), (4 / 6, True), (5 / 6, False), (5 / 6, True), (4 / 6, False))
MAX_STORED_NUMBERS = 500_000_000
USUAL_WIDTH = 768


def view_count(rows: int, classes: int) -> int:
    """As many views as fit in 2 GB, with the class scores that come from each."""
    return max(MAX_STORED_NUMBERS // (rows * (USUAL_WIDTH + 4 * classes)), 1)


def read_views(model: Any, inputs: dict[str, Tensor], count: int) -> Tensor:
    """Up to `count` views, as (rows, views, width). The first is what the head's last layer is given."""
    inner, outputs = without_adapter(model), []
    asked, inner.config.output_hidden_states = inner.config.output_hidden_states, count > 1
    try:
        with inner.base_model.register_forward_hook(lambda _, __, output: outputs.append(output)):
            views = [input_of(linear_layers(model)[-1], model, inputs)]
    finally:
        inner.config.output_hidden_states = asked
    mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))[:, :, None]
    # Some models pad a batch further, at its end.
    layers = [states[:, : mask.shape[1]] for output in outputs for states in getattr(output, "hidden_states", ()) or ()]
    if layers and all(states.shape == (*mask.shape[:2], views[0].shape[1]) for states in layers):
        for depth, is_mean in PLACES[: count - 1]:
            states = layers[round(depth * (len(layers) - 1))].float()
            views.append((states * mask).sum(1) / mask.sum(1).clamp(min=1) if is_mean else states[:, 0])
    return torch.stack(views, 1)
