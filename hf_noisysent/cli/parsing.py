"""Turns dataclasses of settings into flags, and merges flags over a YAML recipe."""

import argparse
import difflib
import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin, get_type_hints

import yaml
from transformers import TrainingArguments
from transformers.hf_argparser import string_to_bool

from ..data.files.columns import as_names
from ..data.files.writing import TABLE_SUFFIXES
from ..errors import InputError

DATA_HELP = "A file such as reviews.csv, a folder, a Hub data set, or a name from `noisysent corpora`."
OUTPUT_HELP = f"The table to write: {', '.join(TABLE_SUFFIXES)}."
TRUTH_WORDS = ("true", "false", "yes", "no", "1", "0")
STOCK_FLAGS = {entry.name for entry in fields(TrainingArguments)}


class Repeated(argparse.Action):
    """Gathers a list, one value at a time, so that the flag never swallows DATA."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, [*getattr(namespace, self.dest, []), value])


class OneOrMore(Repeated):
    """As `Repeated`, but a single value stays a text."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        earlier = as_names(getattr(namespace, self.dest, None))
        setattr(namespace, self.dest, [*earlier, value] if earlier else value)


class Parser(argparse.ArgumentParser):
    """Reports only the settings that were given, so that defaults can depend on the model."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs, argument_default=argparse.SUPPRESS, allow_abbrev=False)
        self.settings: dict[str, argparse.Action] = {}

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def add_settings(self, kind: Any) -> None:
        """A flag for each field. Those of `TrainingArguments` work, but stay out of the help."""
        is_training = issubclass(kind, TrainingArguments)
        group = self.add_argument_group("Training" if is_training else kind.__doc__.partition(".")[0])
        hints = get_type_hints(kind)
        for entry in fields(kind):
            if not entry.init or entry.name in self.settings:
                continue
            about = entry.metadata.get("help", "").replace("%", "%%")
            if entry.default not in (None, False):
                about += f" Default: {entry.default}."
            hidden = is_training and entry.name in STOCK_FLAGS
            form = flag_form(hints[entry.name], entry.metadata.get("repeatable", False))
            self.settings[entry.name] = group.add_argument(
                f"--{entry.name.replace('_', '-')}",
                help=argparse.SUPPRESS if hidden else about,
                **form,
            )

    def add_device(self) -> None:
        about = "Where to run: cpu, cuda, cuda:1 or mps. The default is a GPU if there is one."
        self.settings["device"] = self.add_argument("--device", metavar="X", help=about)

    def parse_settings(self, arguments: Sequence[str]) -> dict[str, Any]:
        """`--max_steps` is `--max-steps`. A flag outranks the recipe."""
        words = []
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
            flag, sign, value = word.partition("=") if word.startswith("--") else ("", "", word)
            action = self.settings.get(flag[2:].replace("-", "_"))
            if action and action.type is string_to_bool and not sign and following.lower() not in TRUTH_WORDS:
                sign, value = "=", "true"  # or the switch would swallow DATA
            words.append(flag.replace("_", "-") + sign + value)
        given, unknown = self.parse_known_args(words)
        if unknown:
            self.error(self.no_such("argument", unknown[0]))
        settings = vars(given)
        return self.read_recipe(Path(settings.pop("config"))) | settings if "config" in settings else settings

    def no_such(self, what: str, name: str) -> str:
        close = difflib.get_close_matches(name.lstrip("-").replace("-", "_"), self.settings, 1)
        return f"Unknown {what} {name}" + (f" (did you mean --{close[0].replace('_', '-')}?)" if close else "")

    def read_recipe(self, path: Path) -> dict[str, Any]:
        try:
            recipe = yaml.safe_load(path.read_bytes()) or {}
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"Cannot read the recipe {path}: {' '.join(str(error).split())}") from None
        if not isinstance(recipe, dict):
            raise InputError(f"{path} must hold lines such as `learning_rate: 0.001`.")
        settings = {}
        for key, value in recipe.items():
            name = str(key).replace("-", "_")
            if name not in self.settings:
                self.error(self.no_such(f"setting in {path}:", str(key)))
            try:
                if value is not None:
                    settings[name] = recipe_value(value, self.settings[name])
            except ValueError, TypeError, argparse.ArgumentTypeError:
                raise InputError(f"{path}: {key} cannot be {value!r}.") from None
        return settings


def parser_for(command: Callable[..., None], **details: Any) -> Parser:
    return Parser(prog=f"noisysent {command.__name__}", description=command.__doc__, **details)


def recipe_value(value: Any, flag: argparse.Action) -> Any:
    """Read as the flag would be: YAML takes 1e-3 for a text, and `no` for false."""
    if isinstance(value, bool) and flag.const is True:
        return value

    def read(item: Any) -> Any:
        text = "no" if item is False else json.dumps(item) if isinstance(item, dict | list) else str(item)
        result = flag.type(text) if callable(flag.type) else text
        if flag.choices and result not in flag.choices:
            raise ValueError
        return result

    if isinstance(flag, OneOrMore) and not isinstance(value, list):
        return read(value)
    if flag.nargs in ("+", "*") or isinstance(flag, Repeated):
        return [read(item) for item in (value if isinstance(value, list) else [value])]
    return read(value)


def flag_form(hint: Any, repeatable: bool = False) -> dict[str, Any]:
    kinds = [kind for kind in get_args(hint) if kind is not NoneType] if isinstance(hint, UnionType) else [hint]
    first, origins = kinds[0], [get_origin(kind) or kind for kind in kinds]
    if repeatable:
        return {"action": OneOrMore if str in origins else Repeated, "metavar": "X"}
    if origins[0] is Literal:
        return {"choices": get_args(first)}
    if kinds == [bool]:
        return {"type": string_to_bool, "nargs": "?", "const": True, "metavar": "BOOL"}
    if dict in origins:
        return {"type": json_or_text if str in origins else json_object, "metavar": "JSON"}
    if bool in origins:
        return {"type": json_or_text, "nargs": "?", "const": True}
    if list in origins:
        item = get_args(kinds[origins.index(list)])[0]
        if item in (int, float):
            return {"type": item, "nargs": "+", "metavar": "X"}
        return {"type": str, "nargs": "+", "action": "extend", "metavar": "X"}
    return {"type": first if kinds in ([int], [float]) else str, "metavar": "X"}


def json_or_text(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return json.loads(text) if text.startswith(("{", "[")) else text


def json_object(text: str) -> dict[str, Any]:
    return dict(json.loads(text))
