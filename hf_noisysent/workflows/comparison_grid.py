"""The runs that a comparison consists of."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from ..errors import InputError
from ..models.linear import BASELINES
from ..models.options import AUTO
from ..settings import public_name, setting


@dataclass(kw_only=True)
class GridOptions:
    """What to compare. Every combination is run."""

    methods: list[str] | None = setting(
        None, f"Methods, or the baselines {', '.join(BASELINES)}. Plain training is always included."
    )
    models: list[str] | None = setting(
        None, "The models to compare. The default is --model or, without it, the encoder that train would choose."
    )
    smoothing: list[str] | None = setting(
        None, "Amounts of label smoothing: the probability for each other class, or levels from LS1 to LS4."
    )
    noise_rates: list[float] | None = setting(None, "Shares of the training labels to change.")
    seeds: int = setting(3, "Runs of each combination, seeded from 0.")
    systems: dict[str, Any] | None = setting(None, "Named sets of settings to compare in place of --methods, as JSON.")
    projection: bool = setting(False, "Also plot the last layer with t-SNE, and score how far apart the classes lie.")
    workers: int = setting(1, "Runs at a time. They share out the GPUs, or else the processor's cores.")


@dataclass(frozen=True)
class Cell:
    """One run. `options` are the settings that make it differ from the others."""

    data: Any
    model: str
    system: str
    smoothing: str
    noise_rate: float
    seed: int
    options: dict[str, Any]

    @property
    def identity(self) -> dict[str, Any]:
        names = {"data": public_name(self.data), "model": public_name(self.model), "system": self.system}
        return names | {"smoothing": self.smoothing, "noise_rate": self.noise_rate, "seed": self.seed}

    @property
    def is_baseline(self) -> bool:
        return self.model in BASELINES

    def with_encoder(self, encoder: str) -> Cell:
        """As it is, if it names a model of its own."""
        return replace(self, model=encoder) if self.model == AUTO else self

    def settings(self, shared: dict[str, Any]) -> dict[str, Any]:
        own = {
            "model": self.model,
            "smoothing": self.smoothing,
            "noise_rate": self.noise_rate,
            "seed": self.seed,
        }
        return shared | self.options | own


def expand_grid(sources: list[Any], grid: GridOptions, shared: dict[str, Any]) -> list[Cell]:
    """Seeds vary slowest, so a comparison that is cut short still covers every combination."""
    if grid.seeds < 0 or grid.workers < 1:
        raise InputError("--seeds cannot be negative, and --workers must be at least 1.")
    if not all(isinstance(options, dict) for options in (grid.systems or {}).values()):
        raise InputError('Each system is a name with its settings, as in {"gated": {"method": "netab"}}.')
    methods: list[Any] = grid.methods or ([] if grid.systems else [shared.get("method")])
    systems = (grid.systems or {}) | {name or "default": {"method": name} for name in methods}
    if not any(map(is_plain, systems.values())):
        systems = {"ce": {"method": "ce"}} | systems
    levels = [level_name(level) for level in grid.smoothing or ["0"]]
    cells = []
    rates = grid.noise_rates or [shared.get("noise_rate", 0.0)]
    for seed, data, rate, (system, options) in product(range(grid.seeds), sources, rates, systems.items()):
        if (baseline := options.get("method")) in BASELINES:
            cells.append(Cell(data, baseline, system, "0", float(rate), seed, {"method": None}))
            continue
        own_model = [options["model"]] if "model" in options else None
        models = own_model or grid.models or [shared.get("model", AUTO)]
        own_levels = (
            [level_name(options["smoothing"])] if "smoothing" in options else ["0"] * is_plain(options) + levels
        )
        for model, level in product(models, dict.fromkeys(own_levels)):
            cells.append(Cell(data, model, system, level, float(options.get("noise_rate", rate)), seed, options))
    return distinct(cells)


def distinct(cells: list[Cell]) -> list[Cell]:
    if len({tuple(cell.identity.values()) for cell in cells}) < len(cells):
        raise InputError("Two runs would have the same name. Give each data set and model a name of its own.")
    return cells


def is_plain(options: dict[str, Any]) -> bool:
    return options.get("method") == "ce" and not {"smoothing", "teacher", "class_weights"} & set(options)


def level_name(level: object) -> str:
    try:
        return f"{float(str(level)):g}"
    except ValueError:
        return str(level).upper()
