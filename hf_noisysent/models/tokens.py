"""Token ids in flat arrays, from which a padded batch is cut without a Python loop."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from xxhash import xxh3_128_digest

from .encoding import IDS, encode
from .hardware import has_vnni
from .loading import family_of
from .truncation import truncate, truncated_pair

TOKENIZER_CHUNK = 20_000
TOKEN_COLUMNS = ("input_ids", "attention_mask", "token_type_ids")
# On a processor, an encoder's larger batches spend their time in asking the system for fresh memory.
CPU_BATCH_TOKENS, CNN_BATCH_TOKENS, GPU_BATCH_TOKENS = 512, 3072, 32_768
MAX_INT8_BATCH_TOKENS = 4096


def tokenize(tokenizer: Any, texts: Iterable[Any], max_length: int) -> pa.ChunkedArray:
    """The token ids of each text, or pair of texts, cut to `max_length`."""
    texts, chunks = iter(texts), []
    while chunk := list(islice(texts, TOKENIZER_CHUNK)):
        if tuple in map(type, chunk):
            rows = [
                truncated_pair(tokenizer, text, max_length)
                if isinstance(text, tuple)
                else tokenize(tokenizer, [text], max_length)[0].as_py()
                for text in chunk
            ]
            chunks.append(pa.array(rows, IDS))
        else:
            chunks.append(truncate(tokenizer, encode(tokenizer, chunk), max_length))
    return pa.chunked_array(chunks, IDS)


class TokenTable:
    """Rows of token ids, with any token types that came with them. Stored padding is taken off."""

    def __init__(self, columns: Mapping[str, pa.ChunkedArray], pad_id: int, pad_left: bool = False) -> None:
        self.lengths = pc.list_value_length(columns["input_ids"]).to_numpy().astype(np.int64)
        values = {name: pc.list_flatten(column).to_numpy() for name, column in columns.items()}
        if not (is_real := values.pop("attention_mask", np.ones(0)).astype(bool)).all():
            self.lengths = np.bincount(np.arange(len(self)).repeat(self.lengths)[is_real], minlength=len(self))
            values = {name: column[is_real] for name, column in values.items()}
        self.starts, self.pad_left = self.lengths.cumsum() - self.lengths, pad_left
        # The last value of each array is its padding.
        self.values = {
            name: np.append(column, np.int32(pad_id if name == "input_ids" else 0)) for name, column in values.items()
        }

    def __len__(self) -> int:
        return len(self.lengths)

    def first_tokens(self) -> np.ndarray:
        return self.values["input_ids"][self.starts]

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """The rows' token ids, end to end."""
        lengths = self.lengths[rows]
        shifts = np.repeat(self.starts[rows] - (lengths.cumsum() - lengths), lengths)
        return self.values["input_ids"][shifts + np.arange(lengths.sum())]

    def digests(self) -> np.ndarray:
        """For each row, 16 bytes that are equal only where the tokens and their types are."""
        columns = [self.values["input_ids"]]
        columns += [types] if (types := self.values.get("token_type_ids", np.zeros(0))).any() else []
        values = np.stack(columns, 1).astype(np.int32)
        ends = (self.starts + self.lengths).tolist()
        rows = (values[start:end].tobytes() for start, end in zip(self.starts.tolist(), ends, strict=True))
        return np.frombuffer(b"".join(map(xxh3_128_digest, rows)), "S16")

    def batch(self, rows: Sequence[int] | np.ndarray) -> dict[str, torch.Tensor]:
        lengths = self.lengths[rows][:, None]
        width = max(lengths.max(), 1)
        steps = np.arange(width) - (width - lengths if self.pad_left else 0)
        inside = (steps >= 0) & (steps < lengths)
        places = np.where(inside, self.starts[rows][:, None] + steps, -1)
        columns = {"attention_mask": inside} | {name: values[places] for name, values in self.values.items()}
        return {name: torch.from_numpy(values.astype(np.int64)) for name, values in columns.items()}


def batches_by_length(lengths: np.ndarray, token_budget: int, may_pad: bool = True) -> Iterator[np.ndarray]:
    """Row numbers in batches of similar length, longest first, that each fit the budget."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        batch = order[start : start + max(token_budget // max(lengths[order[start]], 1), 1)]
        batch = batch if may_pad else batch[lengths[batch] == lengths[batch[0]]]
        yield batch
        start += len(batch)


def token_budget(model: Any, is_int8: bool = False) -> int:
    if model.device.type != "cpu":
        return GPU_BATCH_TOKENS
    if is_int8 and not has_vnni():
        # On 384 tokens a thread or fewer, oneDNN prefetches from pages that it never wrote, which can halve its speed.
        return min(CPU_BATCH_TOKENS * torch.get_num_threads(), MAX_INT8_BATCH_TOKENS)
    return CPU_BATCH_TOKENS if family_of(model).is_encoder else CNN_BATCH_TOKENS
