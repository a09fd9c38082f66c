"""The one table of models: how each is built, how it is fitted, and how its settings differ."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dvcnn_lib.experiments.context_recipe import ContextRecipe

NETWORKS = "dvcnn_lib.experiments.networks"
STAGES = "dvcnn_lib.experiments.stages"
CLASSICAL = "dvcnn_lib.experiments.classical"
CONTEXT = "dvcnn_lib.detection.method"
POOLED = "dvcnn_lib.detection.pooled"


@dataclass(frozen=True)
class Method:
    """A way to fit a classifier to some nuclei. `run` takes one of your own.

    A function may be given as the text `module:function`, and is then imported when it is needed.

    Attributes:
        network: A function from a `Config` to an untrained Keras model. The model takes one or
            more (N, side, side, 3) patches, from 0 to 255, and gives (N, classes) probabilities.
        fit: A function from a `Config` and a `Fold` to a `Classifier`. Without one, `network`
            is trained as the paper trains a branch.
        settings: Where the model's `Config` differs from the paper's.
        stage: The name under which the network trains, if another model uses the same network.
        cost: The time to train on one nucleus once, relative to `global-mc`. For estimates only.
    """

    network: Callable[..., Any] | str | None = None
    fit: Callable[..., Any] | str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    stage: str | None = None
    cost: float = 0


def _branch(cost: float, stage: str | None = None, **settings: Any) -> Method:
    return Method(f"{NETWORKS}:branch", settings=settings, stage=stage, cost=cost)


def _without_network(fit: str) -> Method:
    return Method(fit=f"{CLASSICAL}:{fit}", settings={"epochs": 0})


def _large(network: str, rate: float, cost: float) -> Method:
    short_schedule = {"epochs": 6, "drop_epoch": 4, "rate": rate, "batch_size": 64}
    return Method(f"{NETWORKS}:{network}", settings=short_schedule, cost=cost)


def _on_crops(module: str, recipe: ContextRecipe, epochs: int, rate: float, cost: float) -> Method:
    settings = {"epochs": epochs, "batch_size": 8, "rate": rate, "context": recipe}
    return Method(f"{module}:network", f"{module}:fit", settings, stage="context", cost=cost)


CONTEXT_RECIPE = ContextRecipe(
    encoder="resnet34", stain_sigma=0.35, peak_cells=3, temperature=0.8, balance=0.5
)
SMALL_RECIPE = ContextRecipe(temperature=0.8, balance=0.5)
POOLED_RECIPE = ContextRecipe(
    cohort_epochs=90,
    stain_sigma=0.45,
    bump_px=2.5,
    # The read-out, as chosen on the validation images of the paper's data and of the cohorts
    threshold=0.25,
    peak_cells=3,
    temperature=0.8,
    balance=0.5,
    inflammatory_odds=0.7,
)

MODELS = {
    # The paper's networks
    "local": _branch(cost=0.5),
    "local-mc": _branch(cost=0.6),
    "global": _branch(cost=0.8),
    "global-mc": _branch(cost=1.0),
    "dual": Method(f"{NETWORKS}:dual", f"{STAGES}:fit_dual", cost=1.6),
    # What it compares them with
    "sspp": Method(f"{NETWORKS}:softmax_cnn", cost=0.15),
    "nep": Method(f"{NETWORKS}:softmax_cnn", f"{STAGES}:fit_neighbouring", stage="sspp"),
    "superpixel": _without_network("fit_superpixel"),
    "crimage": _without_network("fit_crimage"),
    "vgg16": _large("vgg16", rate=1e-4, cost=9.0),
    "alexnet": _large("alexnet", rate=1e-4, cost=6.0),
    "googlenet": _large("googlenet", rate=1e-3, cost=6.0),
    # Our controls
    "global-uncropped": _branch(cost=1.15),
    "neighbours": _without_network("fit_neighbours"),
    # Alternatives to our guesses, which are scored on the validation images only
    "local-mc-area": _branch(0.6, "local-mc", crop_of="area"),
    "local-mc-shared": _branch(0.6, "local-mc", share_heads=True),
    "local-mc-narrow": _branch(0.3, "local-mc", widths=(16, 16, 32, 32), head_width=32),
    # Our extension
    "context": _on_crops(CONTEXT, CONTEXT_RECIPE, epochs=45, rate=1.5e-3, cost=1.3),
    "context-small": _on_crops(CONTEXT, SMALL_RECIPE, epochs=50, rate=2e-3, cost=0.7),
    "context-pooled": _on_crops(POOLED, POOLED_RECIPE, epochs=180, rate=1.5e-3, cost=1.0),
    # A reader's: `run` is given its method
    "own": Method(),
}
