"""Lets ModernBERT's head read a prompt's blank, while the model stays a stock ModernBERT.

It has no position vectors with which to move the blank to the first token. So it gains a last layer in which
each token attends only to the one a fixed distance ahead, and the first token takes on the blank's state.
"""

from typing import Any

import torch
from torch import nn
from transformers.models.modernbert.modeling_modernbert import ModernBertEncoderLayer, ModernBertRotaryEmbedding

from ...errors import InputError

# Each rotary frequency adds this to the attention score at the right distance, and less at any other.
SHARPNESS = 30.0
# The copy outweighs the token's own state, and still fits in float16.
COPY_GAIN = 1000.0


@torch.no_grad()
def copy_blank_to_front(model: Any, tokenizer: Any, opening: list[int]) -> list[int]:
    """Change `model` in place, and return the ids that now stand for the prompt's `opening`."""
    add_copying_layer(model, opening.index(tokenizer.mask_token_id))
    model.config.classifier_pooling = "cls"
    # The base model's tokenizer would give scores that are plausible and wrong. So its start token gets a vector
    # that the layer norm turns into NaN. The mask's id starts our texts, as it does for every prompted model.
    start, blank, spare = opening[0], tokenizer.mask_token_id, tokenizer.unk_token_id
    words = model.get_input_embeddings().weight
    words[[spare, blank, tokenizer.pad_token_id]] = words[[blank, start, start]]
    words[start] = 0
    return [{start: blank, blank: spare}.get(token, token) for token in opening]


def add_copying_layer(model: Any, distance: int) -> None:
    config, layers = model.config, model.base_model.layers
    if distance > config.sliding_window:
        raise InputError(f"For this model, a prompt's blank must be within its first {config.sliding_window} tokens.")
    # Transformers 4 has no list of layer types, and takes the type from this pattern.
    is_global = len(layers) % getattr(config, "global_attn_every_n_layers", 3) == 0
    config.layer_types = [*config.layer_types, "full_attention" if is_global else "sliding_attention"]
    config.num_hidden_layers, config.attention_bias = len(layers) + 1, True
    model.base_model.rotary_emb = ModernBertRotaryEmbedding(config)
    layers.append(ModernBertEncoderLayer(config, len(layers)).train(model.training))
    for linear in (linear for layer in layers for linear in (layer.attn.Wqkv, layer.attn.Wo)):
        linear.bias = nn.Parameter(torch.zeros(linear.out_features)) if linear.bias is None else linear.bias
    attention = layers[-1].attn
    for weight in (*attention.parameters(), *layers[-1].mlp.parameters()):
        weight.zero_()

    # Queries and keys ignore the text. The query is the key, turned as far as `distance` positions would turn it.
    turns = model.base_model.rotary_emb(attention.Wo.bias, torch.tensor([[distance]]), config.layer_types[-1])
    cos, sin = (values.flatten().chunk(2)[0] for values in turns)
    queries, keys, _ = attention.Wqkv.bias.view(3, -1, attention.head_dim)
    size = (SHARPNESS * attention.head_dim**0.5) ** 0.5
    queries[:], keys[:, : len(cos)] = size * torch.cat([cos, sin]), size
    nn.init.eye_(attention.Wqkv.weight[-config.hidden_size :])
    nn.init.eye_(attention.Wo.weight).mul_(COPY_GAIN)
