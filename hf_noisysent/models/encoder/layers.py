"""Several summaries of a text from one pass through an encoder.

Which layer knows a task best differs between encoders and tasks: a sentence encoder's last layer
keeps the topic and loses much of the sentiment.
"""

from typing import Any

import torch
from torch import Tensor

from ..heads import head_input, without_adapter
from .prompt import blank_position

# (share of the depth, whether the tokens are averaged or one is taken: a prompt's blank, or else the first)
SUMMARIES = ((1, True), (4 / 6, True), (5 / 6, False), (5 / 6, True))


def summarise_layers(model: Any, inputs: dict[str, Tensor]) -> Tensor:
    """Shape (rows, summaries, width). The first summary is what the head's last layer is given."""
    inner, outputs = without_adapter(model), []
    asked, inner.config.output_hidden_states = inner.config.output_hidden_states, True
    try:
        with inner.base_model.register_forward_hook(lambda _, __, output: outputs.append(output)):
            summaries = [head_input(model, inputs)]
    finally:
        inner.config.output_hidden_states = asked
    mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))[:, :, None]
    # Some models pad a batch further, at its end.
    layers = [states[:, : mask.shape[1]] for output in outputs for states in getattr(output, "hidden_states", ()) or ()]
    if layers and all(states.shape == (*mask.shape[:2], summaries[0].shape[1]) for states in layers):
        first = torch.arange(len(mask), device=mask.device), mask[:, :, 0].argmax(1) + blank_position(inner.config)
        for depth, is_mean in SUMMARIES:
            states = layers[round(depth * (len(layers) - 1))].float()
            summaries.append((states * mask).sum(1) / mask.sum(1).clamp(min=1) if is_mean else states[first])
    return torch.stack(summaries, 1)
