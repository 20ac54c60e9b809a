"""Cheaper ways for a stock encoder to reach the same logits and gradients on a processor."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from ..heads import without_adapter
from ..netab.convolution import fast_dropout

ATTENTION = "noisysent"
LONG_TEXT = 100  # tokens
# Tokens times width times layers. What the backward pass needs of this many takes about 0.8 GB.
KEPT_STATES = 1024 * 768 * 12
BERT_LIKE = ("encoder.layer", "attention.output")
# A model's layers, and the part of a layer after which its tokens no longer see each other.
AFTER_ATTENTION = dict.fromkeys(("bert", "camembert", "roberta", "xlm-roberta"), BERT_LIKE) | {
    "distilbert": ("transformer.layer", "sa_layer_norm"),
    "mpnet": ("encoder.layer", "attention.LayerNorm"),
}


def plain_attention(
    _: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    dropout: float,
    **__: Any,
) -> tuple[Tensor, None]:
    """Plain products beat the fused kernel, by ten times in the backward pass, except in reading long texts."""
    if query.shape[2] > LONG_TEXT and not (dropout or query.requires_grad):
        return F.scaled_dot_product_attention(query, key, value, mask, scale=scaling).transpose(1, 2), None
    scores = (query * scaling) @ key.mT
    weights = (scores if mask is None else scores + mask).softmax(-1).to(value.dtype)
    return (fast_dropout(weights, dropout) @ value).transpose(1, 2), None


AttentionInterface.register(ATTENTION, plain_attention)
AttentionMaskInterface.register(ATTENTION, eager_mask)


def cheap_dropout(layer: nn.Dropout, values: Tensor) -> Tensor:
    return fast_dropout(values, layer.p * layer.training)


def sparing_memory(forward: Callable[..., Any], height: int, states: Tensor, *more: Any, **named: Any) -> Any:
    """A layer, `height` from the top. In a large batch, the lower ones run again in the backward pass."""
    if height * states.numel() <= KEPT_STATES:
        return forward(states, *more, **named)
    return checkpoint(partial(forward, **named), states, *more, use_reentrant=False)


def is_known_encoder(model: Any) -> bool:
    """Whether it is on a processor, and is one of the stock models whose insides we rely on."""
    is_stock = type(model).__module__.startswith("transformers.")
    return is_stock and model.config.model_type in AFTER_ATTENTION and model.device.type == "cpu"


def can_take_shortcuts(model: Any) -> bool:
    config = model.config
    is_usual = not (config.output_hidden_states or config.output_attentions or config.chunk_size_feed_forward)
    return is_usual and is_known_encoder(model)


@contextmanager
def cheap_attention(model: Any) -> Iterator[None]:
    model = without_adapter(model)
    with ExitStack() as undo:
        if can_take_shortcuts(model):
            undo.callback(setattr, model.config, "_attn_implementation", model.config._attn_implementation)
            model.config._attn_implementation = ATTENTION
        yield


@contextmanager
def shortcuts(model: Any) -> Iterator[None]:
    """Inside, the last layer finishes only the token that the head reads, and attention and dropout cost less."""
    model = without_adapter(model)
    with cheap_attention(model), ExitStack() as undo:
        if can_take_shortcuts(model):
            path, part = AFTER_ATTENTION[model.config.model_type]
            layers = model.base_model.get_submodule(path)
            last = layers[-1].get_submodule(part)
            undo.enter_context(last.register_forward_pre_hook(lambda _, states: tuple(s[:, :1] for s in states)))
            if torch.is_grad_enabled():
                undo.enter_context(replacing_forwards(training_forwards(model, layers)))
        yield


def training_forwards(model: Any, layers: nn.ModuleList) -> dict[nn.Module, Any]:
    dropouts = [layer for layer in model.base_model.modules() if type(layer) is nn.Dropout]
    forwards: dict[nn.Module, Any] = {layer: partial(cheap_dropout, layer) for layer in dropouts}
    for height, layer in enumerate(reversed(layers), 1):
        if not getattr(layer, "gradient_checkpointing", False):
            forwards[layer] = partial(sparing_memory, layer.forward, height)
    return forwards


@contextmanager
def replacing_forwards(forwards: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    """Inside, each module runs its stand-in. Its weights and their names are untouched."""
    with ExitStack() as undo:
        for module, forward in forwards.items():
            if "forward" in vars(module):  # accelerate's hooks are kept there too
                undo.callback(setattr, module, "forward", module.forward)
            else:
                undo.callback(delattr, module, "forward")
            module.forward = forward
        yield
