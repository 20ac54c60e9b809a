"""The tokenizer that puts a prompt around each text."""

import json
from typing import Any

from tokenizers import Regex, Tokenizer, normalizers, processors
from transformers import PreTrainedTokenizerFast


def prompting_tokenizer(tokenizer: Any, opening: list[int], closing: list[int]) -> PreTrainedTokenizerFast:
    # Tidying would empty a token for a run of spaces, which would then be found between all letters.
    unwanted = {place for place, token in tokenizer.added_tokens_decoder.items() if token.content.isspace()}
    # A start token that the prompt does without gives NaN, so a text that spells out its name must not reach it.
    unwanted |= set(tokenizer("")["input_ids"][:1]) - set(opening)
    backend = without_added_tokens(tokenizer.backend_tokenizer, unwanted)
    # Byte-level tokenizers would read stray spaces and decomposed accents as other words.
    tidying = [normalizers.NFKC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
    backend.normalizer = normalizers.Sequence([*tidying, *filter(None, [backend.normalizer])])
    pieces = {"opening": opening, "between": closing[-1:], "closing": closing}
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


def without_added_tokens(backend: Tokenizer, ids: set[int]) -> Tokenizer:
    """A copy that does not look for these tokens in texts, and whose other tokens keep their ids."""
    rules = json.loads(backend.to_str())
    known = {place for place in ids if backend.model.id_to_token(place) is not None}
    # Tokens beyond the vocabulary are numbered in turn, so those stay, behind a noncharacter that no text has.
    rules["added_tokens"] = [
        token | {"content": f"\uffff{token['content']}", "normalized": False} if token["id"] in ids else token
        for token in rules["added_tokens"]
        if token["id"] not in known
    ]
    return Tokenizer.from_str(json.dumps(rules))
