"""Lets ModernBERT's head read a prompt's blank, while the model stays a stock ModernBERT.

It has no position vectors with which to move the blank to the first token. So it gains a last layer in which
each token attends only to the one a fixed distance ahead, and the first token takes on the blank's state.
"""

from typing import Any

import torch
from torch import nn
from transformers.models.modernbert.modeling_modernbert import ModernBertEncoderLayer, ModernBertRotaryEmbedding

from ...errors import InputError
from ..heads import let_norms_divide_by_zero

NEW_START = "[PROMPT]"
# Each rotary frequency adds this to the attention score at the right distance, and less at any other.
SHARPNESS = 30.0
# The copy outweighs the token's own state, and still fits in float16.
COPY_GAIN = 1000.0


@torch.no_grad()
def copy_blank_to_front(model: Any, tokenizer: Any, opening: list[int]) -> list[int]:
    """Change both in place, and return the ids that now stand for the prompt's `opening`."""
    distance, window = opening.index(tokenizer.mask_token_id), model.config.sliding_window
    if distance > window:
        raise InputError(f"For this model, a prompt's blank must be within its first {window} tokens.")
    copy_from_ahead(model, add_idle_layer(model), distance)
    model.config.classifier_pooling, model.config.prompt_blank_position = "cls", distance
    first = model.config.prompt_token_ids["first"] = replace_start_token(model, tokenizer, opening[0])
    return [first, *opening[1:]]


def add_idle_layer(model: Any) -> ModernBertEncoderLayer:
    """A new last layer, whose weights are zero."""
    config, body = model.config, model.base_model
    # Transformers 4 has no list of layer types, and takes the type from this pattern.
    is_global = len(body.layers) % getattr(config, "global_attn_every_n_layers", 3) == 0
    config.layer_types = [*config.layer_types, "full_attention" if is_global else "sliding_attention"]
    body.rotary_emb = ModernBertRotaryEmbedding(config)  # it knows only the types that were in use
    # The new layer needs biases, and one setting gives them to every layer.
    config.attention_bias = True
    for linear in (linear for layer in body.layers for linear in (layer.attn.Wqkv, layer.attn.Wo)):
        if linear.bias is None:
            linear.bias = nn.Parameter(torch.zeros(linear.out_features))
    layer = ModernBertEncoderLayer(config, len(body.layers)).train(model.training)
    for weight in (*layer.attn.parameters(), *layer.mlp.parameters()):
        weight.zero_()
    config.num_hidden_layers = len(body.layers.append(layer))
    return layer


def copy_from_ahead(model: Any, layer: ModernBertEncoderLayer, distance: int) -> None:
    """Queries and keys ignore the text. The query is the key, turned as far as `distance` positions would turn it."""
    attention: Any = layer.attn
    turns = model.base_model.rotary_emb(attention.Wo.bias, torch.tensor([[distance]]), model.config.layer_types[-1])
    cos, sin = (values.flatten().chunk(2)[0] for values in turns)
    queries, keys, _ = attention.Wqkv.bias.view(3, -1, attention.head_dim)
    size = (SHARPNESS * attention.head_dim**0.5) ** 0.5
    keys[:, : len(cos)] = size
    queries[:] = size * torch.cat([cos, sin])
    nn.init.eye_(attention.Wqkv.weight[-model.config.hidden_size :])
    nn.init.eye_(attention.Wo.weight).mul_(COPY_GAIN)


def replace_start_token(model: Any, tokenizer: Any, start: int) -> int:
    """Make the scores NaN for a text without the prompt, where they would be plausible and wrong.

    A new token takes over the vector of the one that the base model's tokenizer puts first, which becomes zero.
    """
    tokenizer.add_tokens(NEW_START, special_tokens=True)
    new_start = tokenizer.convert_tokens_to_ids(NEW_START)
    if new_start >= model.config.vocab_size:
        model.resize_token_embeddings(new_start + 1, mean_resizing=False)
    words = model.get_input_embeddings().weight
    words[new_start] = words[start]
    if not words[tokenizer.pad_token_id].any():  # padding must not become NaN too
        words[tokenizer.pad_token_id] = words[start]
    words[start] = 0
    let_norms_divide_by_zero(model, "norm_eps")
    return int(new_start)
