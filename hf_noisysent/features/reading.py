"""One pass of a frozen model over the texts that the cache does not have."""

import logging
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list, gather_object, send_to_device
from torch import Tensor
from tqdm.auto import tqdm

from ..models.encoder.int8 import Int8Layers, gains_from_int8
from ..models.hardware import default_device, half_precision, within_memory
from ..models.heads import evaluating
from ..models.loading import family_of
from ..models.tokens import TokenTable, batches_by_length, token_budget, tokenize
from .cache import FeatureCache, fingerprint
from .table import LARGEST_HALF, DiskTable

logger = logging.getLogger(__name__)

# Features are stored after each block, so a run that is killed loses little.
BLOCK_ROWS = 1024
# Rows are sorted by length only this far, so that each table is written from its start to its end.
WINDOW_ROWS = 8192


@dataclass
class Texts:
    """Tokenised rows.

    Attributes:
        tokens: Their token ids.
        collate: Makes a model's inputs from row numbers, where there is more to them than padded tokens.
        has_other_inputs: Whether rows with the same tokens can differ, so that the tokens cannot stand for them.
    """

    tokens: TokenTable
    collate: Callable[[np.ndarray], dict[str, Tensor]] | None = None
    has_other_inputs: bool = False

    @classmethod
    def of(cls, texts: Iterable[str], tokenizer: Any) -> Texts:
        ids = tokenize(tokenizer, texts, tokenizer.model_max_length)
        return cls(TokenTable({"input_ids": ids}, tokenizer.pad_token_id, tokenizer.padding_side == "left"))

    @cached_property
    def keys(self) -> np.ndarray:
        return np.arange(len(self.tokens)).astype("S16") if self.has_other_inputs else self.tokens.digests()

    def inputs(self, rows: np.ndarray) -> dict[str, Tensor]:
        return (self.collate or self.tokens.batch)(rows)


@dataclass
class FeatureReader:
    """Reads texts with `model` as it is now. Several processes share the reading, and each gets every row."""

    model: Any
    precision: torch.dtype | None = None
    process: int = 0
    processes: int = 1
    quiet: bool = False

    @classmethod
    def on_best_device(cls, model: Any) -> FeatureReader:
        device = default_device()
        return cls(model.to(device), half_precision(device) if family_of(model).is_encoder else None)

    @property
    def is_int8(self) -> bool:
        return self.precision is None and gains_from_int8(self.model)

    @cached_property
    def int8(self) -> Int8Layers:
        return Int8Layers(self.model)

    def read(self, texts: Texts, rows: np.ndarray) -> list[DiskTable]:
        """A table for each of the model's summaries, with `rows` in their order."""
        tables: list[DiskTable] = []
        is_cached = family_of(self.model).is_encoder and not texts.has_other_inputs and self.process == 0
        precision = torch.int8 if self.is_int8 else self.precision
        cache = FeatureCache(fingerprint(self.model, str(precision))) if is_cached else None
        with tqdm(desc="Reading texts", total=len(rows), disable=self.quiet or None, leave=False, delay=2) as bar:
            for window in np.array_split(np.arange(len(rows)), len(rows) // WINDOW_ROWS + 1):
                order, blocks = np.argsort(-texts.tokens.lengths[rows[window]], kind="stable"), []
                for block in np.array_split(rows[window][order], len(window) // BLOCK_ROWS + 1):
                    blocks.append(self.read_block(texts, block, cache))
                    bar.update(len(block))
                tables = tables or [DiskTable(len(rows), blocks[0].shape[2]) for _ in range(blocks[0].shape[1])]
                for number, table in enumerate(tables):
                    table[window] = np.concatenate([block[:, number] for block in blocks])[np.argsort(order)]
        if cache and cache.found:
            logger.info(f"{cache.found:,} of {len(rows):,} texts were in the feature cache.")
        return tables

    def read_block(self, texts: Texts, rows: np.ndarray, cache: FeatureCache | None) -> np.ndarray:
        """Shape (rows, summaries, width)."""
        keys = texts.keys[rows].tolist()
        values = cache.get(keys) if cache else [None] * len(keys)
        values = broadcast_object_list(values) if self.processes > 1 else values
        missing = np.flatnonzero([value is None for value in values])
        fresh = {int(missing[place]): value for place, value in self.compute(texts, rows[missing])}
        if cache:
            cache.put({keys[place]: value for place, value in fresh.items()})
        joined = b"".join(value or fresh[place] for place, value in enumerate(values))
        return np.frombuffer(joined, np.float16).reshape(len(rows), -1, family_of(self.model).feature_width(self.model))

    def compute(self, texts: Texts, rows: np.ndarray) -> list[tuple[int, bytes]]:
        """(place in `rows`, features) for each of them."""
        device, may_pad = self.model.device, not texts.tokens.pad_left
        results: list[tuple[int, bytes]] = []
        batches = list(batches_by_length(texts.tokens.lengths[rows], token_budget(self.model, self.is_int8), may_pad))

        def read(rows: np.ndarray) -> Tensor:
            inputs = send_to_device(texts.inputs(rows), device)
            with self.int8.in_use() if self.is_int8 else nullcontext():
                features = family_of(self.model).features(self.model, inputs)
            if self.precision != torch.float16 or features.isfinite().all():
                return features.float()
            with torch.autocast(device.type, enabled=False):  # float16 has overflowed
                return family_of(self.model).features(self.model, inputs)

        with evaluating(self.model), torch.autocast(device.type, self.precision, self.precision is not None):
            for batch in batches[self.process :: self.processes]:
                halves = within_memory(read, rows[batch]).clamp(-LARGEST_HALF, LARGEST_HALF).half().cpu().numpy()
                results += zip(batch.tolist(), map(np.ndarray.tobytes, halves), strict=True)
        return gather_object(results) if self.processes > 1 else results
