"""Saves a model and its tokenizer so that transformers 4.57 reads them as transformers 5 does."""

import inspect
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers.pre_tokenizers import ByteLevel

from .encoder.prompt import prompt_of
from .heads import is_classifier, without_adapter

# Loading an adapter onto the base model as it is on the Hub would give wrong scores. This name fails to load.
PROMPTED_BASE = {"base_model_name_or_path": "the prompted model that hf_noisysent.load_model builds"}


def save_model(model: Any, tokenizer: Any, folder: str | Path, state_dict: dict[str, Any] | None = None) -> None:
    """Write `model`, which may be a PEFT adapter, and `tokenizer`, unless it is None, into `folder`."""
    folder = Path(folder)
    # In their original format, BERT's gamma and beta weights are lost on resume.
    model.save_pretrained(folder, state_dict=state_dict, save_original_format=False)
    if (folder / "config.json").exists():
        rewrite(folder / "config.json", portable_config)
    if prompt_of(model) and not is_classifier(model.config):
        for adapter in folder.rglob("adapter_config.json"):
            rewrite(adapter, lambda saved: saved | PROMPTED_BASE)
    for weights in folder.rglob("*.safetensors"):
        if neighbour := next(weights.parent.glob("*config.json"), None):
            shutil.copymode(neighbour, weights)  # safetensors lets only the owner read them
    if tokenizer is not None:
        tokenizer.save_pretrained(folder)
        rewrite(folder / "tokenizer_config.json", lambda saved: portable_tokenizer_config(saved, tokenizer, model))


def rewrite(path: Path, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    content = json.dumps(change(json.loads(path.read_bytes())), indent=2, sort_keys=True, ensure_ascii=False)
    path.write_text(content + "\n", encoding="utf-8")


def portable_config(config: dict[str, Any]) -> dict[str, Any]:
    """Version 4 has other names for the rotary settings, and would quietly use its defaults."""
    rope = dict(config.get("rope_parameters") or {})
    if config.get("model_type") == "modernbert":
        config["global_rope_theta"] = rope["full_attention"]["rope_theta"]
        config["local_rope_theta"] = rope["sliding_attention"]["rope_theta"]
    elif "rope_theta" in rope:
        config["rope_theta"] = rope.pop("rope_theta")
        if rope.get("rope_type", "default") != "default":
            config["rope_scaling"] = rope
    return config


def portable_tokenizer_config(config: dict[str, Any], tokenizer: Any, model: Any) -> dict[str, Any]:
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    if tokenizer.is_fast and isinstance(splitter := tokenizer.backend_tokenizer.pre_tokenizer, ByteLevel):
        config["add_prefix_space"] = splitter.add_prefix_space  # version 4 resets it from this file
    # Version 4 adds token types by default, and its models refuse inputs that they do not use.
    takes_types = "token_type_ids" in inspect.signature(without_adapter(model).forward).parameters
    names = [name for name in tokenizer.model_input_names if takes_types or name != "token_type_ids"]
    return config | {"model_input_names": names}
