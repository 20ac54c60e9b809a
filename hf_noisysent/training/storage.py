"""What the trainer saves and pushes."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, HfApi, ModelCard
from safetensors import SafetensorError
from safetensors import torch as tensor_files
from transformers import Trainer
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_callback import ExportableState

from ..errors import InputError
from ..methods.base import Method
from ..models.heads import class_names
from ..models.saving import save_model
from ..settings import public_name
from .batching import TrainingRows
from .checkpoints import checkpoints_in, is_whole, step_of
from .method_state import FORMAT_VERSION, METHOD_WEIGHTS, TARGETS, MethodState
from .model_card import RunRecord, build_model_card

logger = logging.getLogger(__name__)

PATH_FIELDS = {"adapter_config.json": "base_model_name_or_path", TRAINER_STATE_NAME: "best_model_checkpoint"}


class StoringTrainer(Trainer):
    """Checkpoints that include the method's own weights, and pushes that hold only the model."""

    method: Method
    method_name: str
    record: RunRecord
    warmup_steps: int
    rows: TrainingRows | None

    @property
    def label_names_in_order(self) -> list[str]:
        return class_names(self.model.config)

    def method_state(self) -> MethodState:
        digest = None if self.rows is None else self.rows.digest
        return MethodState(self.method_name, self.warmup_steps, digest, self.label_names_in_order, FORMAT_VERSION)

    def _save(self, output_dir: str | None = None, state_dict: dict[str, Any] | None = None) -> None:
        """Written aside and then moved in, so that a failed save spoils no earlier one.

        The pickled arguments are left out, because they hold local paths and the Hub token.
        """
        if not self.args.should_save:
            return
        folder = Path(output_dir or self.args.output_dir)
        staging = folder / "_saving"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            tokenizer = self.processing_class or getattr(self.data_collator, "tokenizer", None)
            save_model(self.model, tokenizer, staging, state_dict)
            (staging / "README.md").unlink(missing_ok=True)  # PEFT's would replace our card
            self.saved_files = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
            for name in self.saved_files:
                (folder / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
        try:
            if self.args.should_save:
                self.start_checkpoint(folder)
            super()._save_checkpoint(model, trial)
        except (OSError, RuntimeError, SafetensorError) as error:  # each writer has its own error for a full disk
            raise OSError(f"Saving {folder} failed, but any earlier checkpoint still resumes: {error}") from error

    def start_checkpoint(self, folder: Path) -> None:
        # What a cut save left behind would count as newer than this one, and outlive it.
        for checkpoint in checkpoints_in(folder.parent):
            if step_of(checkpoint) > step_of(folder) and not is_whole(checkpoint):
                shutil.rmtree(checkpoint)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / TRAINER_STATE_NAME).unlink(missing_ok=True)  # not whole until it is back
        self.method_state().save(folder)
        if self.method.state_dict():
            tensor_files.save_model(self.method, str(folder / METHOD_WEIGHTS))
        if self.rows is not None and self.rows.targets is not self.rows.labels.values:
            tensor_files.save_file({"targets": self.rows.targets}, folder / TARGETS)

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        # The trainer's state marks a checkpoint as whole, so it waits for every rank's files.
        self.accelerator.wait_for_everyone()

    def load_method(self, checkpoint: str) -> None:
        state = MethodState.load(checkpoint)
        state.check_resumable_as(self.method_state(), checkpoint)
        # The warm-up keeps its length, even if the run is now to be longer or shorter.
        self.warmup_steps = state.warmup_steps
        if self.method.state_dict():
            tensor_files.load_model(self.method, Path(checkpoint, METHOD_WEIGHTS))
        if self.rows is not None and Path(checkpoint, TARGETS).exists():
            self.rows.targets = tensor_files.load_file(Path(checkpoint, TARGETS))["targets"]

    def _load_callback_state(self) -> None:
        """Restores progress in place. The stock way rebuilds callbacks, which fails for subclasses."""
        for callback in self.callback_handler.callbacks if self.args.restore_callback_states_from_checkpoint else ():
            stored = self.state.stateful_callbacks.get(type(callback).__name__)
            if isinstance(stored, dict):
                vars(callback).update(stored.get("attributes", {}))
            elif isinstance(callback, ExportableState):
                self.state.stateful_callbacks.setdefault(type(callback).__name__, callback.state())

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Create the repository, and check that the token may write to it, before any training."""
        try:
            super().init_hf_repo(token, private)
            if self.hub_model_id:
                HfApi(token=token or self.args.hub_token).auth_check(self.hub_model_id, write=True)
        except Exception as error:  # the client has its own family of network errors
            raise InputError(
                f"Cannot write to the Hub: {' '.join(str(error).split())[:300]} "
                "Log in with `hf auth login`, and check --hub-model-id."
            ) from error

    def create_model_card(self, model_name: str | None = None, **metadata: Any) -> None:
        """Write README.md. `metadata`, such as `language` or `license`, goes into its header."""
        if self.is_world_process_zero():
            self.model_card(model_name, **metadata).save(Path(self.args.output_dir, "README.md"))

    def model_card(self, model_name: str | None = None, **metadata: Any) -> ModelCard:
        name = self.hub_model_id or model_name or Path(self.args.output_dir).absolute().name
        return build_model_card(self, name, metadata)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> CommitInfo | None:
        """Save, then upload the model, tokenizer and card, and nothing else in the folder."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        if self.hub_model_id is None:
            self.init_hf_repo(token, private)
        self.create_model_card(**kwargs)
        files = {name: Path(self.args.output_dir, name) for name in (*self.saved_files, "README.md")}
        return self.upload(files, commit_message, token, revision, run_as_future=not blocking)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """The stock way uploads the whole output folder, with the pickled arguments."""
        strategy, folder = self.args.hub_strategy.value, Path(checkpoint_folder)
        if strategy == "end" or not self.is_world_process_zero():
            return
        files = {name: folder / name for name in self.saved_files}
        if strategy != "every_save":
            place = "last-checkpoint" if strategy == "checkpoint" else folder.name
            files |= {f"{place}/{path.name}": path for path in folder.iterdir() if path.is_file()}
        try:
            self.upload(files, f"Training in progress, step {self.state.global_step}")
        except Exception as error:  # a dropped connection must not end the run
            logger.warning(f"Step {self.state.global_step} was not pushed: {error}")

    def upload(
        self,
        files: dict[str, Path],
        message: str | None,
        token: str | None = None,
        revision: str | None = None,
        **more: Any,
    ) -> Any:
        return HfApi(token=token or self.args.hub_token).create_commit(
            self.hub_model_id,
            [CommitOperationAdd(name, without_local_paths(path)) for name, path in files.items()],
            commit_message=message or "Upload the model",
            revision=revision or self.args.hub_revision,
            **more,
        )


def without_local_paths(file: Path) -> Path | bytes:
    """An adapter names its base model, and the trainer's state its best checkpoint. Both may be folders here."""
    if file.name not in PATH_FIELDS:
        return file
    content, name = json.loads(file.read_bytes()), PATH_FIELDS[file.name]
    if content.get(name):
        content[name] = public_name(content[name])
    return json.dumps(content, indent=2).encode()
