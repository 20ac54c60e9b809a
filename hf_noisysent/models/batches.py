"""Token ids in flat arrays, from which a padded batch is cut without a Python loop."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

TOKENIZER_CHUNK = 10_000
TOKEN_COLUMNS = ("input_ids", "attention_mask", "token_type_ids")
# Matrix kernels are compiled for each shape, and the cores want about this many tokens at a time.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1536, 32_768


def tokenize(tokenizer: Any, texts: Iterable[str], max_length: int) -> pa.ChunkedArray:
    """Each text's token ids."""
    texts, chunks = iter(texts), []
    while chunk := list(islice(texts, TOKENIZER_CHUNK)):
        ids = encode(tokenizer, chunk, max_length)
        offsets = np.cumsum([0, *map(len, ids)], dtype=np.int32)
        chunks.append(pa.ListArray.from_arrays(offsets, np.fromiter(chain.from_iterable(ids), np.int32, offsets[-1])))
    return pa.chunked_array(chunks, pa.list_(pa.int32()))


def encode(tokenizer: Any, texts: list[str], max_length: int) -> list[list[int]]:
    if not tokenizer.is_fast:
        return list(tokenizer(texts, truncation=True, max_length=max_length)["input_ids"])
    # Going to the Rust tokenizer directly skips offsets and masks.
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.enable_truncation(max_length, direction=tokenizer.truncation_side)
    try:
        return [encoding.ids for encoding in backend.encode_batch_fast(texts)]
    finally:
        backend.no_truncation()


class TokenTable:
    """Rows of token ids, with any attention masks and token types that came with them."""

    def __init__(self, columns: Mapping[str, pa.ChunkedArray], pad_id: int, pad_left: bool = False) -> None:
        self.lengths = pc.list_value_length(columns["input_ids"]).to_numpy().astype(np.int64)
        self.starts = self.lengths.cumsum() - self.lengths
        self.pad_left = pad_left
        # The last value of each array is its padding.
        self.values = {
            name: np.append(pc.list_flatten(column).to_numpy(), np.int32(pad_id if name == "input_ids" else 0))
            for name, column in columns.items()
        }

    def __len__(self) -> int:
        return len(self.lengths)

    def batch(self, rows: Sequence[int] | np.ndarray) -> dict[str, torch.Tensor]:
        lengths = self.lengths[rows][:, None]
        width = max(lengths.max(), 1)
        steps = np.arange(width) - (width - lengths if self.pad_left else 0)
        inside = (steps >= 0) & (steps < lengths)
        places = np.where(inside, self.starts[rows][:, None] + steps, -1)
        columns = {"attention_mask": inside} | {name: values[places] for name, values in self.values.items()}
        return {name: torch.from_numpy(values.astype(np.int64)) for name, values in columns.items()}


def batches_by_length(lengths: np.ndarray, token_budget: int) -> Iterator[np.ndarray]:
    """Row numbers in batches of similar length, longest first, that each fit the budget."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(token_budget // max(lengths[order[start]], 1), 1)
        yield order[start : start + size]
        start += size


def token_budget(model: Any) -> int:
    is_small = model.device.type == "cpu" and model.config.model_type != "netab"
    return CPU_BATCH_TOKENS if is_small else GPU_BATCH_TOKENS
