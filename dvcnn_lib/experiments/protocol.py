"""An experiment is data: one `Config` says everything about a run."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from dvcnn_lib.data.patches import Edge
from dvcnn_lib.data.splits import EXPERIMENTS, SPLITS
from dvcnn_lib.errors import InputError
from dvcnn_lib.models.architecture import VIEWS, Architecture

PROFILES = ("quick", "paper")
STAGES = ("local-mc", "global-mc", "dual")
CLASSICAL = ("neighbours", "superpixel", "crimage")

#: Alternatives to our guesses, which are scored on the validation images only.
ALTERNATIVES = {
    "local-mc-area": Architecture(crop_of="area"),
    "local-mc-shared": Architecture(share_heads=True),
    "local-mc-narrow": Architecture(widths=(16, 16, 32, 32), head_width=32),
}
#: Models that read another's trained network in their own way.
READ_OUTS = {"nep": "sspp", "context-unbalanced": "context"}
MODELS = (*VIEWS, "context", *READ_OUTS, *CLASSICAL, *ALTERNATIVES)


@dataclass(frozen=True)
class ContextRecipe:
    """What only `context` needs. The last three fields come from the validation images."""

    nuclei_per_crop: int = 28  # an epoch has one crop for this many labelled nuclei
    threshold: float = 0.25  # the least height of a peak in the centre map
    temperature: float = 1.0  # divides the class logits
    balance: float = 0.0  # each class's odds are divided by this power of its share in training


def cosine_rates(peak: float, epochs: int) -> list[float]:
    """Two epochs of warm-up, then half a cosine down to zero."""
    return [
        peak * min(1, (e + 0.5) / 2) * (1 + math.cos(math.pi * e / epochs)) / 2
        for e in range(epochs)
    ]


@dataclass(frozen=True)
class Config:
    """One run. The defaults are the paper's, or our guess where it is silent."""

    experiment: str = "four-class"
    split: str = "by-nucleus"
    model: str = "dual"
    seed: int = 0
    profile: str = "paper"
    # What the paper fixes
    epochs: int = 80
    batch_size: int = 256
    rate: float = 1e-3
    drop_epoch: int = 50
    fine_tuning_rate: float = 1e-5
    # What it leaves open
    architecture: Architecture = Architecture()
    orientations: Literal["one", "all"] = "one"  # of each nucleus, in each epoch
    edge: Edge = "reflect"
    centre_late: bool = True
    nep_radius: int = 4
    # Our extension
    context: ContextRecipe | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        """The experiment's classes, in the order of the network's outputs."""
        return EXPERIMENTS[self.experiment]

    @property
    def network(self) -> str:
        """The network that `model` is a use of."""
        return "local-mc" if self.model in ALTERNATIVES else READ_OUTS.get(self.model, self.model)

    @property
    def folder(self) -> Path:
        """Where this run's record lies below a results folder."""
        return Path(self.experiment, self.split, self.model, f"seed-{self.seed}")

    @property
    def rates(self) -> list[float]:
        """The learning rate of each epoch."""
        if self.context:
            return cosine_rates(self.rate, self.epochs)
        if self.model == "dual":
            return [self.fine_tuning_rate] * self.epochs
        return [self.rate / (1 if epoch < self.drop_epoch else 10) for epoch in range(self.epochs)]

    def to_json(self) -> dict[str, Any]:
        """Every field that applies, ready for `json.dumps`."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Config":
        """The inverse of `to_json`."""
        recipe = fields.get("context") and ContextRecipe(**fields["context"])
        architecture = Architecture(**fields["architecture"])
        return replace(cls(**fields), architecture=architecture, context=recipe)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}, but must be one of: {', '.join(choices)}.")


def configure(
    experiment: str, split: str, model: str, seed: int = 0, profile: str = "paper"
) -> Config:
    """The checked configuration of a named run. `quick` shortens every stage to two epochs."""
    check_choice("experiment", experiment, EXPERIMENTS)
    check_choice("split", split, SPLITS)
    check_choice("model", model, MODELS)
    check_choice("profile", profile, PROFILES)
    if type(seed) is not int or not 0 <= seed < 2**31:
        raise InputError(f"seed is {seed!r}, but must be a whole number from 0 to {2**31 - 1}.")
    architecture = ALTERNATIVES.get(model, Architecture())
    config = Config(experiment, split, model, seed, profile, architecture=architecture)
    if model == "vgg16":
        config = replace(config, epochs=6, drop_epoch=4, rate=1e-4, batch_size=64)
    if config.network == "context":
        recipe = (
            ContextRecipe(temperature=0.8, balance=0.5) if model == "context" else ContextRecipe()
        )
        config = replace(config, epochs=50, batch_size=8, rate=2e-3, context=recipe)
    if model in CLASSICAL:
        return replace(config, epochs=0)
    return replace(config, epochs=2, drop_epoch=1) if profile == "quick" else config
