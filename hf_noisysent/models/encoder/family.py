"""How pretrained encoders are loaded, and what suits them."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from ...errors import InputError
from ..heads import is_classifier, linear_layers
from ..hub import explain_missing_model
from ..options import ENCODER_MAX_TOKENS, ModelOptions
from .distilbert import as_bert
from .layers import summarise_layers
from .prompt import add_prompt, can_take_prompt, default_prompt
from .shortcuts import cheap_attention

# Keeps most states where tanh is nearly straight.
HEAD_INPUT_SIZE = 0.7


class EncoderFamily:
    is_encoder = True

    def build(self, options: ModelOptions, changes: dict[str, Any], texts: Sequence[str]) -> tuple[Any, Any]:
        with explain_missing_model(options.model):
            original = AutoConfig.from_pretrained(options.model, trust_remote_code=False)
            tokenizer = AutoTokenizer.from_pretrained(options.model, trust_remote_code=False)
            # New layers start the same for every seed, so that one run can use the features that another cached.
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                model = AutoModelForSequenceClassification.from_pretrained(
                    options.model,
                    dtype=torch.float32,
                    ignore_mismatched_sizes=True,
                    problem_type="single_label_classification",
                    use_kernels=False,  # on a GPU, their code would be fetched from the Hub
                    trust_remote_code=False,
                    **changes,
                )
        if original.id2label != model.config.id2label:
            for layer in linear_layers(model)[-1:]:  # a trained head would give its old classes the new names
                nn.init.normal_(layer.weight, std=0.02)
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        model.config.pad_token_id = tokenizer.pad_token_id
        limit = self.readable_tokens(model.config, tokenizer)
        if options.max_tokens and is_classifier(original):  # its tokenizer has the limit of the run that saved it
            limit = max(limit, position_count(original) - 2)
        tokenizer.model_max_length = min(options.max_tokens or ENCODER_MAX_TOKENS, limit)
        if options.prompt != "none" and tokenizer.is_fast and can_take_prompt(original):
            model = as_bert(model) if original.model_type == "distilbert" else model
            tokenizer = add_prompt(model, tokenizer, options.prompt or default_prompt(list(changes["label2id"])))
        elif options.prompt not in (None, "none"):
            raise InputError(
                f"{options.model} is not a BERT, RoBERTa or ModernBERT masked language model, so it takes no prompt."
            )
        elif options.prompt is None and not is_classifier(original):  # `none` asks for the stock model
            pass_embedding_through_head(model)
        if tokenizer.model_max_length <= tokenizer.num_special_tokens_to_add():
            raise InputError(f"--max-tokens {tokenizer.model_max_length} leaves no room for the text.")
        getattr(model.base_model, "embeddings", model.get_input_embeddings()).requires_grad_(False)
        return model, tokenizer

    def readable_tokens(self, config: Any, tokenizer: Any) -> int:
        positions = position_count(config)
        # RoBERTa's positions start at 2.
        return int(tokenizer.model_max_length if tokenizer.model_max_length <= positions else positions - 2)

    def default_method(self, config: Any, is_streamed: bool) -> str:
        return "ce" if is_streamed else "probe"

    def training_defaults(self, config: Any, rows: int) -> dict[str, Any]:
        """Smaller encoders take larger steps."""
        size = getattr(config, "hidden_size", 768) * getattr(config, "num_hidden_layers", 12)
        return {
            "learning_rate": min(3e-5 * 768 * 12 / size, 1.2e-4),
            "per_device_train_batch_size": 32,
            "per_device_eval_batch_size": 32,
            "warmup_steps": 0.06,
            "num_train_epochs": 1 if rows > 15_000 else min(max(math.ceil(5000 / rows), 2), 5),
            "save_steps": 200,
        }

    def feature_width(self, model: Any) -> int:
        return linear_layers(model)[-1].in_features

    def features(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        with cheap_attention(model):
            return summarise_layers(model, inputs)


def position_count(config: Any) -> int:
    return max(getattr(config, "max_position_embeddings", 0), 0) or 514


@torch.no_grad()
def pass_embedding_through_head(model: Any) -> None:
    """A new hidden layer before the head's tanh starts as a multiple of the identity, where it would blur and shrink.

    A sentence encoder's states are small, so the last layer would need weights too large to fine-tune from.
    """
    hidden = getattr(getattr(model, "classifier", None), "dense", None)
    norms = [layer for layer in model.base_model.modules() if isinstance(layer, nn.LayerNorm)]
    if hidden is not None and norms:
        nn.init.eye_(hidden.weight).mul_(HEAD_INPUT_SIZE / norms[-1].weight.abs().median())
