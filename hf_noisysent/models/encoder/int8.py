"""Runs an encoder's linear layers in 8-bit integers, which is much faster on a processor that lacks bf16."""

import os
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..hardware import has_fast_bf16
from ..heads import without_adapter
from .shortcuts import is_known_encoder, replacing_forwards

# Without VNNI, two products are added in 16 bits. Weights of 7 bits keep that sum from overflowing.
LARGEST_WEIGHT, LARGEST_INPUT = 63, 255
CALIBRATION_SHAPE = (8, 24)
# In narrower layers, rounding the inputs takes as long as it saves.
MIN_WIDTH = 256


def gains_from_int8(model: Any) -> bool:
    """Whether it is a known encoder on an x86 processor that lacks bf16. `NOISYSENT_INT8=0` says no."""
    model = without_adapter(model)
    is_suitable = is_known_encoder(model) and model.dtype == torch.float32 and model.config.hidden_size >= MIN_WIDTH
    has_kernels = torch.cpu.get_capabilities().get("avx2") and "onednn" in torch.backends.quantized.supported_engines
    return bool(is_suitable and has_kernels and not has_fast_bf16(model.device) and os.getenv("NOISYSENT_INT8") != "0")


class Int8Linear:
    """Stands in for a linear layer's `forward`. Each token has its own scale, so no text affects another.

    A few features of an encoder are far larger than the rest, and would leave those few steps to be rounded to.
    So the inputs are centred and scaled as `sample` suggests, and the weights make up for it (as in SmoothQuant).
    """

    def __init__(self, layer: nn.Linear, sample: Tensor) -> None:
        mean, spread = sample.mean(0), sample.std(0)
        spread = spread.clamp(min=float(spread.median()) + 1e-6)
        self.gain = (layer.weight.norm(dim=0).clamp(min=1e-6) / spread).sqrt()
        self.offset = -mean * self.gain
        self.bias = F.linear(mean, layer.weight, layer.bias)
        # After an activation function, few values lie far below the mean.
        scaled = torch.addcmul(self.offset, sample, self.gain)
        below = -scaled.amin(1) / (scaled.amax(1) - scaled.amin(1))
        self.zero = int((LARGEST_INPUT * below.nan_to_num(0.5).median()).clamp(32, 223))
        weight = layer.weight / self.gain
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT
        self.weight = torch.ops.onednn.qlinear_prepack(weight.div_(self.scales[:, None]).round_().to(torch.int8), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, values: Tensor) -> Tensor:
        rows = torch.addcmul(self.offset, values, self.gain).flatten(0, -2)
        steps = torch.maximum(rows.amax(1, True) / (LARGEST_INPUT - self.zero), rows.amin(1, True) / -self.zero)
        rounded = rows.div_(steps.clamp_(min=1e-12)).add_(self.zero + 0.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, self.zero, self.weight, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, products, steps, out=products).unflatten(0, values.shape[:-1])


class Int8Layers:
    """A rounded copy of the linear layers of a model that is in evaluation mode. The model itself is not changed."""

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        body = without_adapter(model).base_model
        self.layers: dict[nn.Linear, Int8Linear] = {}

        def round_layer(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
            if inputs[0].ndim == 3 and min(layer.weight.shape) >= MIN_WIDTH:
                self.layers[layer] = Int8Linear(layer, inputs[0].flatten(0, 1))

        # The large features are the same for any text, so random tokens find them.
        seeded = torch.Generator().manual_seed(0)
        ids = torch.randint(min(body.config.vocab_size, 5000), CALIBRATION_SHAPE, generator=seeded)
        if hasattr(body.config, "prompt_token_ids"):
            ids[:, 0] = body.config.prompt_token_ids["blank"]
        with ExitStack() as undo:
            for layer in body.modules():
                if type(layer) is nn.Linear:
                    undo.enter_context(layer.register_forward_pre_hook(round_layer))
            body(input_ids=ids)
        self.sampled_weights = self.sample_weights()

    def sample_weights(self) -> list[list[float]]:
        return [values.flatten()[:4].tolist() for layer in self.layers for values in layer.parameters()]

    @property
    def is_stale(self) -> bool:
        """Whether the model has trained since."""
        return self.sample_weights() != self.sampled_weights

    def in_use(self) -> AbstractContextManager[None]:
        return replacing_forwards(self.layers)
