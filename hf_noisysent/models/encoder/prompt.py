"""Has a masked language model classify by filling in a blank, while it stays a plain model.

The state at the blank in `The reviews were [MASK]: "..."` says much more about a text than an
untrained first token does. Classification heads read the first token, so the blank is brought there.
"""

import re
from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedTokenizerFast

from ...errors import InputError
from .modernbert import copy_blank_to_front
from .positions import ABSOLUTE_POSITIONS, move_blank_to_front
from .prompt_tokenizer import prompting_tokenizer

OPINION_PROMPT = 'The reviews were {mask}: "{text}"'
TOPIC_PROMPT = 'This is about {mask}: "{text}"'
OPINION_WORDS = (
    "neg|neu|pos|bad|good|terrible|awful|poor|great|excellent|bearish|bullish|stars?|recommended",
    "(dis|un)?(satisfied|agree|liked?|favou?rable|happy)",
    # Negative, positive and neutral, as most European languages and Chinese write them.
    "(n[eé]gat|po[sz][iy]t)[iy]e?[fvw][a-z]*|neutra[a-z]*|neutr[eo]",
    "негатив|позитив|отрицательн|положительн|负面|正面|差评|好评",
)
OPINION_NAME = re.compile(f"(?<![a-z])({'|'.join(OPINION_WORDS)})(?![a-z])")
# No words, and no number that is too large for a scale.
SCALE_POINT = re.compile(r"(?:\W|out of|\b(?:10|\d)\b)*")
# More classes than a scale from 0 to 10 has are topics, whatever they are called.
MAX_OPINIONS = 11
BLANK_READERS = dict.fromkeys(ABSOLUTE_POSITIONS, move_blank_to_front) | {"modernbert": copy_blank_to_front}


def can_take_prompt(config: Any) -> bool:
    return config.model_type in BLANK_READERS and any("MaskedLM" in name for name in config.architectures or ())


def are_opinions(names: Sequence[str]) -> bool:
    """Whether half the classes, or more, are named by a sentiment or a small number."""
    opinions = sum(bool(OPINION_NAME.search(name) or SCALE_POINT.fullmatch(name)) for name in map(str.lower, names))
    return len(names) <= min(2 * opinions, MAX_OPINIONS)


def default_prompt(names: Sequence[str]) -> str:
    return OPINION_PROMPT if are_opinions(names) else TOPIC_PROMPT


def add_prompt(model: Any, tokenizer: Any, prompt: str) -> PreTrainedTokenizerFast:
    """Change `model` in place, and return the tokenizer that goes with it."""
    before, found, after = prompt.partition("{text}")
    if not found or before.count("{mask}") != 1 or "{mask}" in after:
        raise InputError(f"A prompt needs one {{mask}} and then {{text}}, as in {OPINION_PROMPT}")
    *opening, end = tokenizer(before.replace("{mask}", tokenizer.mask_token))["input_ids"]
    closing = [*tokenizer(after, add_special_tokens=False)["input_ids"], end]
    model.config.prompt = prompt
    model.config.prompt_token_ids = {"blank": tokenizer.mask_token_id, "start": opening[0]}
    opening = BLANK_READERS[model.config.model_type](model, tokenizer, opening)
    return prompting_tokenizer(tokenizer, opening, closing)


def prompt_of(model: Any) -> str | None:
    return model.config.prompt if hasattr(model.config, "prompt_token_ids") else None


def blank_position(config: Any) -> int:
    """Where the blank is in the model's inputs. Past the first token, one added layer brings it there."""
    return getattr(config, "prompt_blank_position", 0)


def adds_other_prompt(tokenizer: Any, prompt: str) -> bool:
    """Whether `tokenizer` puts a blank before each text, and not with the words that `prompt` opens with."""
    ids, opening = tokenizer("")["input_ids"], tokenizer(prompt.partition("{")[0].strip(), add_special_tokens=False)
    return ids[:1] == [tokenizer.mask_token_id] and not set(opening["input_ids"]) <= set(ids)


def check_prompted(model: Any, first_tokens: Any) -> None:
    ids = model.config.prompt_token_ids if prompt_of(model) else {}
    if ids and (first_tokens != ids.get("first", ids["blank"])).any():
        raise InputError(
            "This model reads each text inside a prompt, which its own tokenizer adds. Use the tokenizer that "
            "was loaded or saved with it, and not the base model's."
        )
