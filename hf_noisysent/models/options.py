"""The settings that say which model a run starts from."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import InputError
from ..settings import setting
from .netab.configuration_netab import NetAbConfig
from .netab.vectors import DEFAULT_VECTORS

Preset = Literal["fast", "balanced", "best"]
AUTO, CNN_MODELS = "auto", ("netab", "textcnn")
DEFAULT_ENCODER = "FacebookAI/roberta-base"
ENCODER_MAX_TOKENS = 256


@dataclass(kw_only=True)
class ModelOptions:
    """Which model to train."""

    model: str = setting(
        AUTO,
        "The Hub id or folder of an encoder (a pretrained network such as RoBERTa), or auto for one that suits the "
        "data. netab and textcnn are small convolutional networks (CNNs).",
    )
    vectors: str | None = setting(
        None,
        "A CNN's word vectors: a GloVe or word2vec text file, glove.840B, random, or an encoder. The default is those "
        f"of --teacher if there is one, or else of {DEFAULT_VECTORS}, or multilingual ones for non-Latin texts.",
    )
    prompt: str | None = setting(
        None,
        "A sentence with a blank, which a BERT, RoBERTa or ModernBERT encoder fills in about each text, such as "
        "'It was {mask}: {text}', or 'none'. By default the class names choose it.",
    )
    max_tokens: int | None = setting(
        None,
        f"The most tokens (words or parts of words) to read from a text. The default is {NetAbConfig.max_tokens} for "
        f"a CNN and {ENCODER_MAX_TOKENS} for an encoder.",
    )
    freeze_embeddings: bool | None = setting(
        None, "Do not train the word vectors. This is the default unless they are random."
    )
    trained_layers: int | None = setting(None, "Train only this many of an encoder's top layers.")
    model_kwargs: dict[str, Any] | None = setting(None, "Changes to the model's configuration, as JSON.")

    def __post_init__(self) -> None:
        name = os.path.expanduser(str(self.model or AUTO))
        self.model = name.lower() if name.lower() in (AUTO, *CNN_MODELS) else name
        if self.max_tokens is not None and self.max_tokens < 1:
            raise InputError(f"--max-tokens must be at least 1, not {self.max_tokens}.")
