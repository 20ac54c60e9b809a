"""Texts in, class probabilities out."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ..errors import InputError
from .encoder.int8 import Int8Layers, gains_from_int8
from .encoder.prompt import check_prompted
from .encoder.shortcuts import shortcuts
from .hardware import Device, default_device, half_precision, using_device, within_memory
from .heads import check_single_label, class_names, head_input
from .hub import explain_missing_model
from .loading import family_of, readable_tokens
from .netab.lookup import FoldedCNN
from .netab.modeling_netab import NetAbForSequenceClassification
from .tokens import TokenTable, batches_by_length, token_budget, tokenize

# Where the runner-up is this near the winner, rounding to 16 bits or to 8 could swap them.
CLOSE_CALL, INT8_CLOSE_CALL = 0.85, 0.7
# Rounding the weights takes as long as it saves on this many tokens.
MIN_INT8_TOKENS = 2000
# A pass changes settings of the model and tokenizer while it runs, so threads take turns.
LOCKS: WeakKeyDictionary[Any, Lock] = WeakKeyDictionary()


@dataclass
class TextClassifier:
    """A model with its tokenizer. Texts are batched by length, and results keep their order."""

    model: Any
    tokenizer: Any
    int8: Int8Layers | None = field(default=None, init=False, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"int8": None}  # its packed weights cannot be pickled, and are made again

    @classmethod
    def load(cls, name: str, device: Device = None) -> TextClassifier:
        name = os.path.expanduser(name)
        with explain_missing_model(name):
            model, report = AutoModelForSequenceClassification.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, use_kernels=False, output_loading_info=True
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if report["missing_keys"]:
            raise InputError(f"{name} is not a trained classifier: it has no {min(report['missing_keys'])}.")
        check_single_label(model.config, name)
        with using_device(device):
            return cls(model.to(default_device()), tokenizer)

    @property
    def label_names(self) -> list[str]:
        return class_names(self.model.config)

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        with LOCKS.setdefault(self.model, Lock()):
            return self.probabilities_of(self.tokenize(texts))

    def probabilities_of(self, tokens: TokenTable) -> np.ndarray:
        def read(inputs: dict[str, torch.Tensor]) -> torch.Tensor:
            with shortcuts(self.model):
                logits = self.folded.logits(inputs) if self.folded else self.model(**inputs).logits
            return logits.float().softmax(1)

        if len(tokens) == 0:
            return np.zeros((0, self.model.config.num_labels), np.float32)
        if self.folded:
            self.folded.fold(torch.from_numpy(tokens.values["input_ids"]).to(self.model.device, torch.long))
        int8 = self.int8_for(tokens)
        with int8.in_use() if int8 else nullcontext():
            result = self.run(read, tokens, is_int8=int8 is not None)
        if self.precision or int8:
            runner_up, best = np.sort(result, axis=1)[:, -2:].T
            is_close = runner_up > (INT8_CLOSE_CALL if int8 else CLOSE_CALL) * best
            if len(close := np.flatnonzero(is_close | np.isnan(best))):  # float16 can also overflow
                result[close] = self.run(read, tokens, close)
        return result

    def int8_for(self, tokens: TokenTable) -> Int8Layers | None:
        if tokens.lengths.sum() < MIN_INT8_TOKENS or not gains_from_int8(self.model):
            return None
        if self.int8 is None or self.int8.is_stale:
            self.int8 = Int8Layers(self.model.eval())
        return self.int8

    def predict(self, texts: Iterable[str]) -> list[str]:
        names = self.label_names
        return [names[label] for label in self.probabilities(texts).argmax(1)]

    def embeddings(self, texts: Iterable[str]) -> np.ndarray:
        """What the last layer is given for each text."""
        with LOCKS.setdefault(self.model, Lock()):
            return self.run(partial(head_input, self.model), self.tokenize(texts))

    @cached_property
    def folded(self) -> FoldedCNN | None:
        return FoldedCNN(self.model) if isinstance(self.model, NetAbForSequenceClassification) else None

    @property
    def precision(self) -> torch.dtype | None:
        return half_precision(self.model.device) if family_of(self.model).is_encoder else None

    def tokenize(self, texts: Iterable[str]) -> TokenTable:
        ids = tokenize(self.tokenizer, as_texts(texts), readable_tokens(self.model, self.tokenizer))
        tokens = TokenTable({"input_ids": ids}, self.tokenizer.pad_token_id or 0)
        check_prompted(self.model, tokens.first_tokens())
        return tokens

    def run(
        self,
        read: Callable[[Any], torch.Tensor],
        tokens: TokenTable,
        exact_rows: np.ndarray | None = None,
        is_int8: bool = False,
    ) -> np.ndarray:
        """`read` for every row or, in full precision, for `exact_rows`."""
        rows = np.arange(len(tokens)) if exact_rows is None else exact_rows
        device, results = self.model.eval().device, []
        # A model that is padded on the left may read its last position, so there no text is padded at all.
        may_pad = self.tokenizer.padding_side == "right"
        batches = list(batches_by_length(tokens.lengths[rows], token_budget(self.model, is_int8), may_pad))

        def read_rows(rows: np.ndarray) -> torch.Tensor:
            return read({name: ids.to(device) for name, ids in tokens.batch(rows).items()})

        # One autocast block for all batches, so that each weight is cast once.
        with (
            torch.no_grad(),
            torch.autocast(device.type, self.precision, self.precision is not None and exact_rows is None),
        ):
            for batch in tqdm(batches, "Reading texts", leave=False, delay=3):
                results.append(within_memory(read_rows, rows[batch]))
        return torch.cat(results).cpu().numpy()[np.argsort(np.concatenate(batches))]


def as_texts(texts: Any) -> Iterable[Any]:
    """One text, or many. A missing value is an empty text, and a tuple is a pair of texts."""
    has_columns = hasattr(texts, "columns") or hasattr(texts, "column_names")
    if has_columns or (isinstance(texts, Mapping) and "text" in texts):
        raise InputError('Pass the texts and not the whole table, as in predict(table["text"]).')
    for text in [texts] if isinstance(texts, str) or not isinstance(texts, Iterable) else texts:
        if isinstance(text, str | tuple):
            yield text
        elif pd.api.types.is_scalar(text) and not isinstance(text, bytes):
            yield "" if pd.isna(text) else str(text)
        else:
            raise InputError(f"A text must be a string, not a {type(text).__name__}.")
