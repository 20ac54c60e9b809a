"""Has a masked language model classify by filling in a blank, while it stays a plain model.

The state at the blank in `The reviews were [MASK]: "..."` says much more about a text than an
untrained first token does. Classification heads read the first token, so the tokenizer moves
the blank there, and the position vectors are moved with it: the encoder sees the same sentence.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, normalizers, processors
from torch import nn
from transformers import PreTrainedTokenizerFast

from ...errors import InputError
from ..heads import linear_layers, without_adapter

OPINION_PROMPT = 'The reviews were {mask}: "{text}"'
TOPIC_PROMPT = 'This is about {mask}: "{text}"'
OPINION_WORDS = (
    "neg|neu|pos|bad|good|terrible|awful|poor|great|excellent|bearish|bullish|stars?|recommended",
    "(dis|un)?(satisfied|liked?|favou?rable|happy)",
    # Negative, positive and neutral, as most European languages and Chinese write them.
    "(n[eé]gat|po[sz][iy]t)[iy]e?[fvw][a-z]*|neutra[a-z]*|neutr[eo]",
    "негатив|позитив|отрицательн|положительн|负面|正面|差评|好评",
)
OPINION_NAME = re.compile(f"(?<![a-z])({'|'.join(OPINION_WORDS)})(?![a-z])")
# No words, and no number that is too large for a scale.
SCALE_POINT = re.compile(r"(?:\W|out of|\b(?:10|\d)\b)*")
# More classes than a scale from 0 to 10 has are topics, whatever they are called.
MAX_OPINIONS = 11
# The models whose only sense of order is one learnt vector for each position.
ABSOLUTE_POSITIONS = {"bert", "camembert", "distilbert", "roberta", "xlm-roberta"}


def can_take_prompt(config: Any) -> bool:
    return config.model_type in ABSOLUTE_POSITIONS and any("MaskedLM" in name for name in config.architectures or ())


def are_opinions(names: Sequence[str]) -> bool:
    """Whether half the classes, or more, are named by a sentiment or a small number."""
    opinions = sum(bool(OPINION_NAME.search(name) or SCALE_POINT.fullmatch(name)) for name in map(str.lower, names))
    return len(names) <= min(2 * opinions, MAX_OPINIONS)


def default_prompt(names: Sequence[str]) -> str:
    return OPINION_PROMPT if are_opinions(names) else TOPIC_PROMPT


@torch.no_grad()
def add_prompt(model: Any, tokenizer: Any, prompt: str) -> PreTrainedTokenizerFast:
    """Change `model` in place, and return the tokenizer that goes with it."""
    before, found, after = prompt.partition("{text}")
    if not found or before.count("{mask}") != 1 or "{mask}" in after:
        raise InputError(f"A prompt needs one {{mask}} and then {{text}}, as in {OPINION_PROMPT}")
    *opening, end = tokenizer(before.replace("{mask}", tokenizer.mask_token))["input_ids"]
    closing = [*tokenizer(after, add_special_tokens=False)["input_ids"], end]
    blank = opening.index(tokenizer.mask_token_id)
    order = [blank, *range(blank), *range(blank + 1, len(opening))]

    positions = model.base_model.embeddings.position_embeddings
    first = first_position(positions)
    positions.weight[first : first + len(order)] = positions.weight[[first + place for place in order]]
    pass_state_through_head(model)
    model.config.prompt, model.config.prompt_token_ids = prompt, {"blank": opening[blank], "start": opening[0]}
    guard_against_other_tokenizers(model)

    pieces = {"opening": [opening[place] for place in order], "between": [end], "closing": closing}
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    # Byte-level tokenizers would read stray spaces and decomposed accents as other words.
    tidying = [normalizers.NFKC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
    backend.normalizer = normalizers.Sequence([*tidying, *filter(None, [backend.normalizer])])
    backend.post_processor = processors.TemplateProcessing(
        single="opening $A closing",
        pair="opening $A between $B closing",
        special_tokens=[
            {"id": name, "ids": ids, "tokens": tokenizer.convert_ids_to_tokens(ids)} for name, ids in pieces.items()
        ],
    )
    # The generic class, because a model's own tokenizer class puts its usual template back on loading.
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=tokenizer.model_max_length,
        model_input_names=["input_ids", "attention_mask"],
        **{name: getattr(tokenizer, name) for name in ("pad_token", "unk_token", "mask_token")},
    )


def pass_state_through_head(model: Any) -> None:
    """The head's hidden layer starts as the identity, so that the last layer sees the blank's state."""
    pooler = getattr(model.base_model, "pooler", None)
    hidden = linear_layers(model)[0] if pooler is None else pooler.dense
    nn.init.eye_(hidden.weight)
    nn.init.zeros_(hidden.bias)


def first_position(positions: nn.Embedding) -> int:
    return 0 if positions.padding_idx is None else positions.padding_idx + 1


def prompt_of(model: Any) -> str | None:
    return model.config.prompt if hasattr(model.config, "prompt_token_ids") else None


def adds_other_prompt(tokenizer: Any, prompt: str) -> bool:
    """Whether `tokenizer` puts a blank before each text, and not with the words that `prompt` opens with."""
    ids, opening = tokenizer("")["input_ids"], tokenizer(prompt.partition("{")[0].strip(), add_special_tokens=False)
    return ids[:1] == [tokenizer.mask_token_id] and not set(opening["input_ids"]) <= set(ids)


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
    config.layer_norm_eps = 0.0
    for layer in model.modules():
        if isinstance(layer, nn.LayerNorm):
            layer.eps = 0.0


def check_prompted(model: Any, first_tokens: Any) -> None:
    if prompt_of(model) and (first_tokens != model.config.prompt_token_ids["blank"]).any():
        raise InputError(
            "This model reads each text inside a prompt, which its own tokenizer adds. Use the tokenizer that "
            "was loaded or saved with it, and not the base model's."
        )
