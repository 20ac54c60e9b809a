"""Loads the model and tokenizer that a run starts from."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import nn

from ..errors import InputError
from ..settings import only_options
from .coverage import report_coverage, sample_step
from .encoder.choice import with_chosen_encoder
from .encoder.family import EncoderFamily
from .encoder.prompt import blank_position
from .netab.configuration_netab import NetAbConfig
from .netab.family import CNNFamily
from .options import CNN_MODELS, ModelOptions
from .truncation import KEEPS_END

Family = CNNFamily | EncoderFamily


def family_of(model: Any) -> Family:
    """The object that answers for a model, or for the name of one that is yet to be built."""
    is_cnn = model in CNN_MODELS if isinstance(model, str) else model.config.model_type == NetAbConfig.model_type
    return CNNFamily() if is_cnn else EncoderFamily()


def load_model(name: str, label_names: Sequence[str], *, texts: Iterable[str] = (), **options: Any) -> tuple[Any, Any]:
    """The model and tokenizer that the commands train, with the prompt or the word vectors in place.

    Args:
        name: An encoder's Hub id or folder, `netab`, `textcnn`, or `auto` for the encoder that `train` would choose.
        label_names: The classes, in the order of their ids.
        texts: The training texts. They decide `auto`, a CNN's default vectors, and its vocabulary if its `vectors` are
            random or come from a file. What the model cannot read of them is logged.
        options: `vectors`, `prompt`, `max_tokens`, `freeze_embeddings`, `trained_layers` and `model_kwargs`.
    """
    names = [] if isinstance(label_names, str) else [str(label) for label in label_names]
    if len(set(names)) < max(len(names), 2):
        raise InputError(f"label_names must be a list of two or more different names, not {label_names!r}.")
    chosen = only_options(ModelOptions, options | {"model": name})
    changes = {"id2label": dict(enumerate(names)), "label2id": {label: i for i, label in enumerate(names)}}
    chosen = with_chosen_encoder(chosen, names, texts := list(texts))
    family = family_of(chosen.model)
    model, tokenizer = family.build(chosen, changes | (chosen.model_kwargs or {}), texts)
    if family.is_encoder and not family_of(model).is_encoder:  # a saved CNN, which reads more than an encoder would
        tokenizer.model_max_length = min(chosen.max_tokens or model.config.max_tokens, model.config.max_tokens)
    tokenizer.init_kwargs[KEEPS_END] = True
    step = sample_step(len(texts))
    report_coverage(chosen.model, tokenizer, readable_tokens(model, tokenizer), texts[::step], step)
    if chosen.freeze_embeddings is not None:
        embeddings = getattr(model.base_model, "embeddings", model.get_input_embeddings())
        embeddings.requires_grad_(not chosen.freeze_embeddings)
    if chosen.trained_layers is not None:
        layers = encoder_layers(model)
        layers[: max(len(layers) - chosen.trained_layers, 0)].requires_grad_(False)
    return model, tokenizer


def load_chosen_model(options: ModelOptions, names: Sequence[str], texts: Iterable[str] = ()) -> tuple[Any, Any]:
    settings = dict(vars(options))
    return load_model(settings.pop("model"), names, texts=texts, **settings)


def readable_tokens(model: Any, tokenizer: Any) -> int:
    """The longest input that both allow."""
    return family_of(model).readable_tokens(model.config, tokenizer)


def encoder_layers(model: Any) -> nn.ModuleList:
    """Less any that was added to read a prompt's blank."""
    stacks = (module for module in model.base_model.modules() if isinstance(module, nn.ModuleList))
    layers = max(stacks, key=len, default=nn.ModuleList())
    return layers[:-1] if blank_position(model.config) else layers
