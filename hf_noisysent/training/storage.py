"""What the trainer saves and pushes."""

import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from transformers import Trainer
from transformers.trainer import TRAINER_STATE_NAME

from ..errors import InputError
from ..methods.base import Method
from .checkpoints import checkpoints_in, is_whole, step_of
from .model_card import RunRecord, build_model_card

METHOD_FILE = "method.safetensors"


class StoringTrainer(Trainer):
    """Checkpoints that include the method's own weights, and pushes that hold only the model."""

    method: Method
    method_name: str
    record: RunRecord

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
            if folder.name.startswith("checkpoint-"):
                (folder / TRAINER_STATE_NAME).unlink(missing_ok=True)  # not whole until it is back
            self.saved_files = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
            for name in self.saved_files:
                (folder / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.args.should_save:
            # What a cut save left behind would count as newer than this one, and outlive it.
            for checkpoint in checkpoints_in(self._get_output_dir(trial)):
                if step_of(checkpoint) > self.state.global_step and not is_whole(checkpoint):
                    shutil.rmtree(checkpoint)
        try:
            super()._save_checkpoint(model, trial)
        except (OSError, RuntimeError, SafetensorError) as error:  # each writer has its own error for a full disk
            raise OSError(
                f"Saving step {self.state.global_step} failed. Is the disk full? Any earlier checkpoint still "
                f"resumes. ({error})"
            ) from error

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        if self.args.should_save and self.method.state_dict():
            save_model(self.method, str(Path(output_dir, METHOD_FILE)))
        # The trainer's state marks a checkpoint as whole, so it waits for every rank's files.
        self.accelerator.wait_for_everyone()

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        weights = Path(resume_from_checkpoint, METHOD_FILE)
        if weights.exists() != bool(self.method.state_dict()):
            raise InputError(f"{resume_from_checkpoint} was not made with the method {self.method_name}.")
        super()._load_from_checkpoint(resume_from_checkpoint, model)
        if weights.exists():
            load_model(self.method, weights)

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
        self._finish_current_push()
        upload: Any = HfApi(token=token or self.args.hub_token).upload_folder
        return upload(
            repo_id=self.hub_model_id,
            folder_path=self.args.output_dir,
            commit_message=commit_message,
            revision=revision or self.args.hub_revision,
            allow_patterns=[*self.saved_files, "README.md"],
            run_as_future=not blocking,
        )
