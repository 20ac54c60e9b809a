"""`TrainingArguments`, plus the settings for noisy labels."""

import json
import re
from dataclasses import MISSING, dataclass, fields
from typing import Any, Self

import datasets
import pyarrow.compute as pc
from transformers import TrainingArguments

from ..errors import InputError
from ..methods import METHODS, check_method
from ..models.hardware import default_device
from ..models.loading import family_of
from ..settings import setting
from .devices import DeviceArguments

LONG_ROW = 128  # tokens
NO_SMOOTHING = {("smoothing", "0"), ("smoothing", "0.0")}
# The settings that mean nothing to a run without optimizer steps.
STEP_SETTING = re.compile(
    "learning_rate|num_train_epochs|max_steps|per_device_train_batch_size|gradient_accumulation_steps|smoothing|"
    "class_weights|weight_decay|max_grad_norm|train_sampling_strategy|"
    "(warmup|lr|adam|neftune)_.*|optim.*|trained_layers|freeze_embeddings"
)


@dataclass
class NoisyLabelArguments(DeviceArguments):
    """Takes every `TrainingArguments` field. Those declared here or in `DeviceArguments` have another default."""

    _VALID_DICT_FIELDS = [*TrainingArguments._VALID_DICT_FIELDS, "method_kwargs", "class_weights"]  # noqa: RUF012

    method: str | None = setting(
        None,
        f"How to handle wrong labels: {', '.join(METHODS)}. ce is plain training. probe, the default for encoders, "
        "first fits a linear classifier to the encoder's features, and lets it guide the fine-tuning.",
    )
    method_kwargs: dict[str, Any] | str | None = setting(None, "The method's own options, as JSON.")
    smoothing: float | str = setting(
        0.0,
        "Label smoothing: the probability that the target gives each other class, which must be below 1/classes. "
        "LS1 to LS4 name four levels, from light to heavy.",
    )
    warmup_epochs: float | None = setting(
        None, "Epochs of plain training before the method starts. By default the method chooses."
    )
    class_weights: dict[str, float] | list[float] | str | None = setting(
        None, "'balanced', or a weight for each class, in order or by name."
    )
    lr_decay: float = setting(1.0, "Multiplies the learning rate every lr_decay_steps, on top of its schedule.")
    lr_decay_steps: int = setting(2000, "Steps between decays of the learning rate.")
    learn_from_checked: bool = setting(True, "Let rows that a person has checked correct the labels of the others.")

    train_sampling_strategy: str | None = setting(
        None,
        "random, sequential or group_by_length. By default, models that pay for padding group by length.",
    )
    resume_from_checkpoint: bool | str | None = setting(None, "A checkpoint, or true for the last whole one.")
    hub_strategy: str = setting("end", "When to push. By default, only the finished model.")
    restore_callback_states_from_checkpoint: bool = setting(True, "Resume callbacks, such as early stopping.")

    def __post_init__(self) -> None:
        if self.label_smoothing_factor:
            raise InputError(
                "Set `smoothing` in place of `label_smoothing_factor`: smoothing = label_smoothing_factor / classes."
            )
        for name in (
            "num_train_epochs",
            "per_device_train_batch_size",
            "gradient_accumulation_steps",
            "lr_decay_steps",
        ):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"The seed must be from 0 to 2**32 - 1, not {self.seed}.")
        if self.warmup_epochs is not None and self.warmup_epochs < 0:
            raise InputError(f"warmup_epochs cannot be negative: {self.warmup_epochs}.")
        if self.train_sampling_strategy not in (None, "random", "sequential", "group_by_length"):
            raise InputError("train_sampling_strategy must be random, sequential or group_by_length.")
        if hasattr(self.class_weights, "tolist"):
            self.class_weights = self.class_weights.tolist()  # type: ignore[union-attr]
        super().__post_init__()
        if self.method is not None:
            check_method(self.method, self.method_options)

    @classmethod
    def tuned(cls, model: Any, train_dataset: Any, output_dir: str | None = None, **settings: Any) -> Self:
        """The arguments that the commands use for this model and these tokenised rows, with `settings` changed."""
        family = family_of(model)
        defaults: dict[str, Any] = {"save_total_limit": 1}
        defaults["logging_strategy"] = "steps" if "logging_steps" in settings else "epoch"
        if stops_at_probe(settings.get("method_kwargs")):
            return cls(output_dir=output_dir, **defaults | settings)
        defaults |= family.training_defaults(model.config, len(train_dataset))
        is_on_processor = settings.get("use_cpu") or default_device().type == "cpu"
        is_chosen = {"per_device_train_batch_size", "gradient_accumulation_steps"} & set(settings)
        if family.is_encoder and is_on_processor and not is_chosen and longest_row(train_dataset) > LONG_ROW:
            # The same steps in four passes, which halves the memory that long texts need.
            defaults |= {"per_device_train_batch_size": 8, "gradient_accumulation_steps": 4}
        return cls(output_dir=output_dir, **defaults | settings)

    def changed_step_settings(self) -> list[str]:
        defaults = {entry.name: entry.default for entry in fields(self) if entry.default is not MISSING}
        return step_settings({name: value for name, value in vars(self).items() if value != defaults.get(name, value)})

    @property
    def method_options(self) -> dict[str, Any]:
        if isinstance(self.method_kwargs, str):
            raise InputError("""method_kwargs must be a JSON object, such as '{"guard": false}'.""")
        return self.method_kwargs or {}


def step_settings(settings: dict[str, Any]) -> list[str]:
    """The names of those that ask something of the optimizer steps."""
    asked = {name: value for name, value in settings.items() if value is not None and STEP_SETTING.fullmatch(name)}
    return sorted(name for name, value in asked.items() if (name, str(value)) not in NO_SMOOTHING)


def stops_at_probe(method_kwargs: Any) -> bool:
    options = json.loads(method_kwargs) if str(method_kwargs).startswith('{"') else method_kwargs
    return isinstance(options, dict) and options.get("fine_tune") is False


def longest_row(dataset: Any) -> int:
    if not isinstance(dataset, datasets.Dataset) or "input_ids" not in dataset.features:
        return 0
    return int(pc.max(pc.list_value_length(dataset.with_format("arrow")[:]["input_ids"])).as_py() or 0)


def as_noisy_label_arguments(args: TrainingArguments | None) -> NoisyLabelArguments:
    """Stock arguments keep their values, and those of a subclass their extra fields."""
    if args is None or isinstance(args, NoisyLabelArguments):
        return args or NoisyLabelArguments()
    ours = NoisyLabelArguments(
        **{entry.name: getattr(args, entry.name) for entry in fields(TrainingArguments) if entry.init}
    )
    ours.__dict__.update(vars(args) | vars(ours))
    return ours
