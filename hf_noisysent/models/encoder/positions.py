"""Lets the head of a model with position vectors read a prompt's blank.

The tokenizer moves the blank to the front, and the position vectors are moved with it: the encoder sees the
same sentence.
"""

from typing import Any

import torch
from torch import nn

from ..heads import let_norms_divide_by_zero, linear_layers, without_adapter

# The models whose only sense of order is one learnt vector for each position.
ABSOLUTE_POSITIONS = {"bert", "camembert", "distilbert", "roberta", "xlm-roberta"}


@torch.no_grad()
def move_blank_to_front(model: Any, tokenizer: Any, opening: list[int]) -> list[int]:
    """Change `model` in place, and return the ids that now stand for the prompt's `opening`."""
    blank = opening.index(tokenizer.mask_token_id)
    order = [blank, *range(blank), *range(blank + 1, len(opening))]
    positions = model.base_model.embeddings.position_embeddings
    first = first_position(positions)
    positions.weight[first : first + len(order)] = positions.weight[[first + place for place in order]]
    pass_state_through_head(model)
    guard_against_other_tokenizers(model)
    return [opening[place] for place in order]


def pass_state_through_head(model: Any) -> None:
    """The head's hidden layer starts as the identity, so that the last layer sees the blank's state."""
    pooler = getattr(model.base_model, "pooler", None)
    hidden = linear_layers(model)[0] if pooler is None else pooler.dense
    nn.init.eye_(hidden.weight)
    nn.init.zeros_(hidden.bias)


def first_position(positions: nn.Embedding) -> int:
    return 0 if positions.padding_idx is None else positions.padding_idx + 1


@torch.no_grad()
def guard_against_other_tokenizers(model: Any) -> None:
    """Make the scores NaN for a text without the prompt, where they would be plausible and wrong.

    The base model's tokenizer puts its start token first. Here that token's vector and the first position's cancel,
    and the layer norm divides zero by zero. The blank's vector makes up the difference, so its input is unchanged.
    """
    config, embeddings = model.config, without_adapter(model).base_model.embeddings
    words, types = embeddings.word_embeddings.weight, embeddings.token_type_embeddings.weight
    positions, first = embeddings.position_embeddings.weight, first_position(embeddings.position_embeddings)
    blank, start = config.prompt_token_ids["blank"], config.prompt_token_ids["start"]
    # With a token type of zero, the sum is exact in any order and any precision.
    positions += types[0]
    types -= types[0].clone()
    words[blank] += positions[first] + words[start]
    positions[first] = -words[start]
    let_norms_divide_by_zero(model, "layer_norm_eps")
