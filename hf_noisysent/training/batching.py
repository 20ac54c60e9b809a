"""The training rows as batches that know their row numbers, in an order that resumes exactly."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import batched
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, Sampler
from transformers import DataCollatorWithPadding
from transformers.trainer_utils import RemoveColumnsCollator, has_length
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from ..errors import InputError
from ..evidence.labels import LABEL_COLUMNS, OTHER_COLUMNS, Labels, check_labels
from ..features.reading import Texts
from ..models.encoder.prompt import check_prompted
from ..models.heads import without_adapter
from ..models.tokens import TOKEN_COLUMNS, TokenTable

# Fills the last step so that every rank has a batch. Such rows get no weight.
FILLER = -1
STEPS_SORTED_TOGETHER = 50
OWN_COLUMNS = (*LABEL_COLUMNS, *OTHER_COLUMNS)
ROWS_COLLATED_TOGETHER = 256


class TrainingRows(Dataset):
    """A sized data set with its labels read and checked up front. Fetches whole batches."""

    def __init__(self, dataset: Any, collator: Callable[[list[Any]], Any], tokenizer: Any, classes: int) -> None:
        """With a `tokenizer`, the rows are padded here, and the collator is not needed."""
        if len(dataset) == 0:
            raise InputError("The training set is empty.")
        self.dataset, self.collator = dataset, collator
        if tokenizer is None:
            columns, tokens, has_other_inputs = collate_once(dataset, collator)
            self.labels, self.texts = Labels.of_columns(columns, classes), Texts(tokens, self.collate, has_other_inputs)
        else:
            table = dataset.with_format("arrow")[:]
            columns = {name: table[name] for name in TOKEN_COLUMNS if name in table.column_names}
            tokens = TokenTable(columns, tokenizer.pad_token_id, tokenizer.padding_side == "left")
            self.labels, self.texts = Labels.of_dataset(dataset, classes), Texts(tokens)
        # What the steps fit: the labels, until checked rows have corrected them.
        self.targets = self.labels.values

    def __len__(self) -> int:
        return len(self.dataset)

    @property
    def label_ids(self) -> Tensor:
        return self.targets.argmax(1) if self.targets.ndim == 2 else self.targets

    @cached_property
    def digest(self) -> str:
        """Changes with any row's label or place, and with its tokens unless a collator could draw them at random."""
        parts = [self.labels.values.numpy(), self.labels.trusted.numpy()]
        if self.texts.collate is None:
            parts += [self.texts.tokens.lengths, self.texts.tokens.values["input_ids"].astype(np.int32)]
        return xxh3_128_hexdigest(b"".join(xxh3_128_digest(part.tobytes()) for part in parts))

    def collate(self, rows: np.ndarray) -> dict[str, Tensor]:
        batch = self.collator([self.dataset[int(row)] for row in rows])
        return {name: value for name, value in batch.items() if name not in OWN_COLUMNS}

    def __getitems__(self, places: list[int]) -> dict[str, Tensor]:
        marked = np.array(places)
        rows = np.where(marked == FILLER, max(places[0], 0), marked)
        index = torch.from_numpy(rows)
        about = {"labels": self.targets[index], "trusted": self.labels.trusted[index], "row": torch.from_numpy(marked)}
        return self.texts.inputs(rows) | about


def training_rows(trainer: Any) -> TrainingRows | None:
    """None for a data set that is streamed."""
    dataset = trainer.train_dataset
    if dataset is None or is_streamed(dataset):
        if trainer.method.needs_training_set:
            raise InputError(f"The method {trainer.method_name} needs a training set with a length.")
        return None
    inputs = [*inspect.signature(without_adapter(trainer.model).forward).parameters, *trainer.label_names]
    collator = trainer.data_collator
    tokenizer = plain_padding_tokenizer(collator, dataset, inputs)
    if trainer.args.remove_unused_columns:
        collator = RemoveColumnsCollator(collator, [*inputs, "label", "label_ids"])
    rows = TrainingRows(dataset, collator, tokenizer, trainer.method.classes)
    check_prompted(trainer.model, rows.texts.tokens.first_tokens())
    if not trainer.args.learn_from_checked:
        check_labels(rows.targets, trainer.method.classes)  # nothing will label the unlabelled rows
        rows.labels.checks_teach = False
    return rows


def collate_once(dataset: Any, collator: Callable[[list[Any]], Any]) -> tuple[dict[str, Any], TokenTable, bool]:
    """Our columns, the tokens, and whether there are other inputs, where only the collator can read an example."""
    columns: dict[str, list[Any]] = defaultdict(list)
    tokens: dict[str, list[pa.Array]] = defaultdict(list)
    for rows in batched(range(len(dataset)), ROWS_COLLATED_TOGETHER, strict=False):
        examples = [dataset[row] for row in rows]
        for name in ("soft_label", *OTHER_COLUMNS):
            if isinstance(examples[0], Mapping) and name in examples[0]:
                columns[name] += [np.asarray(example[name]).tolist() for example in examples]
        batch = collator(examples)
        if "input_ids" not in batch:
            raise InputError("The training set has no input_ids. Tokenize it first.")
        if "labels" in batch:
            columns["labels"] += batch["labels"].tolist()
        for name in set(TOKEN_COLUMNS).intersection(batch):
            tokens[name].append(pa.array(list(batch[name].int().numpy())))
    table = TokenTable({name: pa.chunked_array(chunks) for name, chunks in tokens.items()}, pad_id=0)
    return dict(columns), table, bool(set(batch) - {*TOKEN_COLUMNS, *OWN_COLUMNS})


def is_streamed(dataset: Any) -> bool:
    return dataset is not None and (isinstance(dataset, IterableDataset) or not has_length(dataset))


def plain_padding_tokenizer(collator: Any, dataset: Any, model_inputs: Sequence[str]) -> Any:
    """The collator's tokenizer, if all that there is to do is pad stored tokens to the longest row."""
    if type(collator) is not DataCollatorWithPadding or not isinstance(dataset, datasets.Dataset):
        return None
    if dataset.format["type"] == "custom" or collator.padding not in (True, "longest"):
        return None
    inputs = set(dataset.column_names).intersection(model_inputs) - set(LABEL_COLUMNS)
    if "input_ids" not in inputs:
        raise InputError("The training set has no input_ids column. Tokenize it first.")
    is_plain = inputs <= set(TOKEN_COLUMNS) and collator.tokenizer.pad_token_id is not None
    return collator.tokenizer if is_plain else None


def batch_loader(rows: TrainingRows, sampler: Sampler[int], batch_size: int, args: Any) -> DataLoader:
    return DataLoader(
        rows,
        batch_size,
        sampler=sampler,
        collate_fn=whole_batch,
        num_workers=args.dataloader_num_workers,
        multiprocessing_context=args.dataloader_multiprocessing_context,
        persistent_workers=args.dataloader_persistent_workers,
        prefetch_factor=args.dataloader_prefetch_factor,
        pin_memory=args.dataloader_pin_memory,
        drop_last=args.dataloader_drop_last,
        # Its own, or starting an epoch would draw from dropout's stream.
        generator=torch.Generator().manual_seed(args.seed),
    )


def whole_batch(batch: Any) -> Any:
    return batch


class StepSampler(Sampler[int]):
    """Orders rows so that each optimizer step gets the same ones however it is split.

    The order depends only on the seed, the epoch and the rows in a step, and not on
    accumulation or the number of ranks.
    """

    def __init__(self, lengths: np.ndarray, strategy: str, step_rows: int, fill_to: int, seed: int) -> None:
        self.lengths, self.strategy, self.step_rows, self.seed = lengths, strategy, step_rows, seed
        self.fillers = -len(lengths) % fill_to
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths) + self.fillers

    def __iter__(self) -> Iterator[int]:
        random = torch.Generator().manual_seed(self.seed + self.epoch)
        rows = len(self.lengths)
        order = torch.arange(rows) if self.strategy == "sequential" else torch.randperm(rows, generator=random)
        whole = rows - rows % self.step_rows
        if self.strategy == "group_by_length" and whole:
            lengths = torch.from_numpy(self.lengths)
            pools = order[:whole].split(self.step_rows * STEPS_SORTED_TOGETHER)
            steps = torch.cat([pool[lengths[pool].argsort(stable=True)] for pool in pools]).view(-1, self.step_rows)
            order[:whole] = steps[torch.randperm(len(steps), generator=random)].flatten()
        return iter(order.tolist() + [FILLER] * self.fillers)
