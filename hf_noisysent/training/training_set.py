"""Passes over the whole training set, shared out between the ranks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor
from tqdm.auto import tqdm

from ..evidence.label_evidence import LabelEvidence
from ..features.reading import FeatureReader
from ..models.hardware import within_memory
from ..models.heads import evaluating, linear_layers
from ..models.tokens import batches_by_length, token_budget
from .batching import TrainingRows

HALF_PRECISIONS = {"bf16": torch.bfloat16, "fp16": torch.float16}


class WholeTrainingSet:
    """The `TrainingSet` that a method gets when it begins. It describes the model as it is when first asked."""

    def __init__(self, rows: TrainingRows, model: Any, accelerator: Accelerator, quiet: bool) -> None:
        self.rows, self.model, self.accelerator = rows, model, accelerator
        self.quiet = quiet or not accelerator.is_local_main_process
        self.gathered: LabelEvidence | None = None

    @property
    def labels(self) -> Tensor:
        return self.rows.label_ids.to(self.accelerator.device)

    def evidence(self) -> LabelEvidence:
        if self.gathered is None:
            ranks = self.accelerator.process_index, self.accelerator.num_processes
            reader = FeatureReader(
                self.model, HALF_PRECISIONS.get(self.accelerator.mixed_precision), *ranks, self.quiet
            )
            reading = reader if linear_layers(self.model) else None, self.rows.texts
            self.gathered = LabelEvidence.of_texts(self.rows.labels, reading)
        return self.gathered

    def read(self, reader: Callable[[dict[str, Tensor]], Tensor]) -> Tensor:
        accelerator, texts = self.accelerator, self.rows.texts
        batches = list(batches_by_length(texts.tokens.lengths, token_budget(self.model)))
        # A rank with no batch of its own still reads one, to learn the result's shape.
        own = batches[accelerator.process_index :: accelerator.num_processes]
        result = torch.empty(0)

        def read_rows(rows: np.ndarray) -> Tensor:
            return reader(send_to_device(texts.inputs(rows), accelerator.device))

        with evaluating(self.model), accelerator.autocast():
            for rows in tqdm(own or batches[-1:], "Reading the training set", disable=self.quiet, leave=False):
                values = within_memory(read_rows, rows)
                if not len(result):
                    result = values.new_zeros(len(self.rows), *values.shape[1:])
                result[rows] = values if own else 0
        return accelerator.reduce(result, "sum") if accelerator.num_processes > 1 else result
