"""What any `AutoModelForSequenceClassification` has: its classes, its head and its modes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError


def without_adapter(model: Any) -> Any:
    """The model inside a PEFT wrapper."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def is_classifier(config: Any) -> bool:
    """Whether the weights were saved with a classification head."""
    return any(name.endswith("ForSequenceClassification") for name in config.architectures or ())


def class_names(config: Any) -> list[str]:
    return [config.id2label[label] for label in range(config.num_labels)]


def check_single_label(config: Any, name: str) -> None:
    if config.num_labels < 2 or config.problem_type not in (None, "single_label_classification"):
        raise InputError(f"{name} is not a single-label classifier with two or more classes.")


@contextmanager
def evaluating(*modules: nn.Module) -> Iterator[None]:
    modes = [module.training for module in modules]
    for module in modules:
        module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in zip(modules, modes, strict=True):
            module.train(mode)


def let_norms_divide_by_zero(model: Any, setting: str) -> None:
    """A vector of zeros then becomes NaN. `setting` is the config's name for the layer norms' epsilon."""
    setattr(model.config, setting, 0.0)
    for layer in model.modules():
        if isinstance(layer, nn.LayerNorm):
            layer.eps = 0.0


def head_modules(model: Any) -> list[nn.Module]:
    """The layers outside the pretrained body, in order."""
    model = without_adapter(model)
    body = set(model.base_model.modules())
    return [layer for layer in model.modules() if layer not in body and layer is not model]


def linear_layers(model: Any) -> list[nn.Linear]:
    return [layer for layer in head_modules(model) if isinstance(layer, nn.Linear)]


def head_input(model: Any, inputs: dict[str, Tensor]) -> Tensor:
    """What the head's last layer is given when `model` reads `inputs`."""
    seen: list[Tensor] = []
    with linear_layers(model)[-1].register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
        model(**inputs)
    if seen[0].ndim == 2:
        return seen[0].float()
    # A decoder's head sees every token, and the last real one decides.
    last = inputs["attention_mask"].cumsum(1).argmax(1)
    return seen[0][torch.arange(len(last)), last].float()
