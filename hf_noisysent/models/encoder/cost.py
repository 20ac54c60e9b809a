"""What a pass through an encoder costs."""

import time
from typing import Any

import numpy as np
import torch

from ..heads import evaluating
from ..tokens import TokenTable, token_budget
from .int8 import gains_from_int8

BASE_WIDTH, BASE_LAYERS = 768, 12
# As multiples of a plain forward pass.
INT8_COST, STEP_COST = 0.6, 3.2
TIMED_ROWS = 32


def relative_size(config: Any) -> float:
    """Its work for each token, as a multiple of a base-sized encoder's."""
    width, layers = getattr(config, "hidden_size", BASE_WIDTH), getattr(config, "num_hidden_layers", BASE_LAYERS)
    return float((width / BASE_WIDTH) ** 2 * layers / BASE_LAYERS)


def expected_minutes(
    model: Any, tokens: TokenTable, precision: torch.dtype | None, read: float, trained: float = 0
) -> int:
    """To read and to train on so many rows like `tokens`, from the time of one small batch."""
    length = tokens.lengths.mean()
    rows = np.argsort(abs(tokens.lengths - length))[: int(np.clip(token_budget(model) / length, 1, TIMED_ROWS))]
    inputs = {name: values.to(model.device) for name, values in tokens.batch(rows).items()}
    with evaluating(model), torch.autocast(model.device.type, precision, precision is not None):
        model(**{name: values[:1] for name, values in inputs.items()}).logits.cpu()  # starts the device
        start = time.perf_counter()
        model(**inputs).logits.cpu()
    seconds_a_row = (time.perf_counter() - start) / inputs["input_ids"].numel() * length
    passes = read * (INT8_COST if precision is None and gains_from_int8(model) else 1) + trained * STEP_COST
    return max(round(passes * seconds_a_row / 60), 1)
