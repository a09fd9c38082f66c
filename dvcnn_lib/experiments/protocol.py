"""An experiment is data: one `Config` says everything about a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from dvcnn_lib.data.patches import Edge
from dvcnn_lib.data.splits import EXPERIMENTS, SPLITS
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import settings as rules
from dvcnn_lib.experiments.context_recipe import ContextRecipe
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.files import digest
from dvcnn_lib.models.architecture import Architecture

PROFILES = ("quick", "paper")
QUICK_EPOCHS = 2
RATE_DROP = 10  # the paper divides a branch's rate by this,
DROP_AFTER = 50 / 80  # after this share of its epochs


@dataclass(frozen=True)
class Config:
    """One run. The defaults are the paper's, or our guess where it is silent.

    Attributes:
        experiment: `four-class`, or `three-class`, which leaves out the class `others`.
        split: `by-nucleus`, `by-image`, `by-block`, `validation` or `all`.
        model: One of the book's models, or `own` for a method that you pass to `run`.
        seed: Decides the first weights and the order of the patches, but never the split.
        profile: `paper` is the whole schedule, and `quick` a shortened one.
        epochs: The passes over the training nuclei, in each stage.
        batch_size: The nuclei in one step of Adam.
        rate: A branch's learning rate at the start.
        drop_epoch: After this many epochs, a branch's rate is divided by 10.
        fine_tuning_rate: The learning rate of the fused network.
        architecture: The layers' widths, the crops and the fusion.
        orientations: Whether an epoch has `one` random orientation of each nucleus, or `all` 8.
        edge: How an image goes on beyond its edges: `reflect`, `edge` or `constant` (black).
        centre_late: Whether the centre of a 36 px patch is at index 18, and not 17.
        nep_radius: `nep` averages over the centres within this many pixels of the given one.
        context: The further settings of the model `context`, and None for any other.
        name: What the run's record is called. Without one, it is the model's name, followed by
            each setting that differs from the book's.
    """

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
    orientations: Literal["one", "all"] = "one"
    edge: Edge = "reflect"
    centre_late: bool = True
    nep_radius: int = 4
    # Beyond the paper
    context: ContextRecipe | None = None
    name: str | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        """The experiment's classes, in the order of the network's outputs."""
        return EXPERIMENTS[self.experiment]

    @property
    def stage(self) -> str:
        """The name under which the model's network trains. `nep` reads `sspp`'s, for example."""
        return MODELS[self.model].stage or self.model

    @property
    def rates(self) -> list[float]:
        """A branch's learning rate in each epoch."""
        early = min(self.drop_epoch, self.epochs)
        late = self.epochs - early
        return [self.rate] * early + [self.rate / RATE_DROP] * late

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting under its own name, as `configure` takes them."""
        fields = asdict(self)
        fields |= fields["architecture"]
        fields |= fields["context"] or {}
        return {name: value for name, value in fields.items() if name in rules.RULES}

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from those of the book's run of this model and profile."""
        usual = configure(self.experiment, self.split, self.model, profile=self.profile).settings
        return {name: value for name, value in self.settings.items() if value != usual.get(name)}

    @property
    def label(self) -> str:
        """`name`, or else one such as `dual` or `dual+rate=0.003`."""
        if self.name:
            return self.name
        parts = [self.model]
        for name, value in self.changes.items():
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            parts.append(f"{name}={text}")
        label = "+".join(parts)
        return label if rules.LABEL.allows(label) else f"{self.model}+{digest(parts)}"

    @property
    def folder(self) -> Path:
        """Where this run's record lies below a results folder."""
        return Path(self.experiment, self.split, self.label, f"seed-{self.seed}")

    def to_json(self) -> dict[str, Any]:
        """Every field that applies, ready for `json.dumps`."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Config":
        """The inverse of `to_json`."""
        architecture = Architecture(**fields["architecture"])
        recipe = ContextRecipe(**fields["context"]) if "context" in fields else None
        return replace(cls(**fields), architecture=architecture, context=recipe)


def _with(config: Config, settings: Mapping[str, Any]) -> Config:
    """`config` with each setting put where it belongs: in itself, or in one of its two parts."""
    for name, value in settings.items():
        change = {name: value}
        if hasattr(config, name):
            config = replace(config, **change)
        elif hasattr(config.architecture, name):
            config = replace(config, architecture=replace(config.architecture, **change))
        elif config.context is not None:
            config = replace(config, context=replace(config.context, **change))
        else:
            raise InputError(f"{name} is not a setting of {config.model}.")
    return config


def _with_epochs(config: Config, epochs: int) -> Config:
    """`config` with another length. The rate drops after the same share of it as in the paper."""
    return replace(config, epochs=epochs, drop_epoch=round(epochs * DROP_AFTER))


def check_name(config: Config) -> None:
    """Refuse a name under which the run could be taken for one of the book's."""
    if config.name is None:
        if config.model == "own":
            raise InputError("A model of your own needs a name, such as name='my-network'.")
        return
    rules.check("name", config.name, rules.LABEL)
    if config.name.lower() in MODELS:
        raise InputError(f"{config.name} is one of the book's models. Choose another name.")


def configure(
    experiment: str,
    split: str,
    model: str,
    seed: int = 0,
    profile: str = "paper",
    name: str | None = None,
    **settings: Any,
) -> Config:
    """The checked configuration of one of the book's runs, or of a variant of it.

    Args:
        experiment: `four-class` or `three-class`.
        split: Choose between variants on `validation`, and test only the one that you keep.
        model: The model to start from.
        seed: A whole number.
        profile: `quick` shortens every stage to two epochs.
        name: What to call a variant.
        **settings: Any other field of `Config` or of its `architecture`, such as `rate=0.003` or
            `widths=(48, 48, 96, 96)`. Unless it is given, `drop_epoch` is five eighths of `epochs`.
    """
    rules.check("experiment", experiment, rules.one_of(EXPERIMENTS))
    rules.check("split", split, rules.one_of(SPLITS))
    rules.check("model", model, rules.one_of(MODELS))
    rules.check("profile", profile, rules.one_of(PROFILES))
    rules.check("seed", seed, rules.SEED)
    settings = {key: rules.read(key, value) for key, value in settings.items()}

    config = Config(experiment, split, model, int(seed), profile, name=name)
    config = _with(config, MODELS[model].settings)
    if profile == "quick" and config.epochs > 0:
        config = _with_epochs(config, QUICK_EPOCHS)
    if settings.get("epochs", config.epochs) != config.epochs:
        config = _with_epochs(config, settings["epochs"])
    return _with(config, settings)
