"""The callback that tells the trainer where a run is, through the public hooks."""

from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..models.encoder.positions import ABSOLUTE_POSITIONS, guard_against_other_tokenizers
from ..models.encoder.prompt import prompt_of
from .batching import StepSampler


class StagesCallback(TrainerCallback):
    def __init__(self, trainer: Any) -> None:
        self.trainer, self.epoch = trainer, 0

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.epoch = state.global_step // self.trainer.epoch_steps
        self.trainer.prepare_labels()

    def on_epoch_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if isinstance(self.trainer.sampler, StepSampler):
            self.trainer.sampler.set_epoch(self.epoch)  # the loader of a resumed run on several ranks does not
        self.epoch += 1

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        model = self.trainer.model
        is_guarded = prompt_of(model) and model.config.model_type in ABSOLUTE_POSITIONS
        if is_guarded and model.get_input_embeddings().weight.requires_grad and not self.trainer.is_sharded:
            guard_against_other_tokenizers(model)  # training the embeddings has moved them
