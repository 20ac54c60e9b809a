"""What the trainer saves and pushes."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, HfApi
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from transformers import Trainer
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_callback import ExportableState

from ..errors import InputError
from ..methods.base import Method
from .checkpoints import checkpoints_in, is_whole, step_of
from .model_card import RunRecord, build_model_card

logger = logging.getLogger(__name__)

METHOD_WEIGHTS, METHOD_STATE = "method.safetensors", "method.json"


class StoringTrainer(Trainer):
    """Checkpoints that include the method's own weights, and pushes that hold only the model."""

    method: Method
    method_name: str
    record: RunRecord
    warmup_steps: int
    is_resumed: bool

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
            # In their original format, BERT's gamma and beta weights are lost on resume.
            self.model.save_pretrained(staging, state_dict=state_dict, save_original_format=False)
            tokenizer = self.processing_class or getattr(self.data_collator, "tokenizer", None)
            if tokenizer is not None:
                tokenizer.save_pretrained(staging)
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
        state = {"method": self.method_name, "warmup_steps": self.warmup_steps, "is_finished": self.method.is_finished}
        (folder / METHOD_STATE).write_text(json.dumps(state))
        if self.method.state_dict():
            save_model(self.method, str(folder / METHOD_WEIGHTS))

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        # The trainer's state marks a checkpoint as whole, so it waits for every rank's files.
        self.accelerator.wait_for_everyone()

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        folder = Path(resume_from_checkpoint)
        state: dict[str, Any] = {
            "method": "ce",
            "warmup_steps": 0,
            "is_finished": False,
        }  # a checkpoint of the stock Trainer
        if (folder / METHOD_STATE).exists():
            state = json.loads((folder / METHOD_STATE).read_bytes())
        if state["method"] != self.method_name:
            raise InputError(f"{folder} was made with the method {state['method']}, not {self.method_name}.")
        super()._load_from_checkpoint(resume_from_checkpoint, model)
        if self.method.state_dict():
            load_model(self.method, folder / METHOD_WEIGHTS)
        # The warm-up keeps its length, even if the run is now to be longer or shorter.
        self.warmup_steps, self.method.is_finished, self.is_resumed = state["warmup_steps"], state["is_finished"], True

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
            name = self.hub_model_id or model_name or Path(self.args.output_dir).absolute().name
            build_model_card(self, name, metadata).save(Path(self.args.output_dir, "README.md"))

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
    """An adapter names its base model, which may be a folder here."""
    if file.name != "adapter_config.json":
        return file
    config = json.loads(file.read_bytes())
    if (base := config.get("base_model_name_or_path")) and Path(base).exists():
        config["base_model_name_or_path"] = Path(base).resolve().name
    return json.dumps(config, indent=2).encode()
