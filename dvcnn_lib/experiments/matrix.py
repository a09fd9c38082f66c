"""Every run that the book asks for, in the order in which to make them."""

from dataclasses import dataclass

from dvcnn_lib.experiments.protocol import ALTERNATIVES, READ_OUTS, STAGES, Config, configure

#: The time to train on one nucleus once, relative to `global-mc`. Only for estimates.
_COST = {"local": 0.5, "local-mc": 0.6, "global": 0.8, "global-mc": 1.0, "global-uncropped": 1.15}
_COST |= {"dual": 1.6, "sspp": 0.15, "vgg16": 9.0, "context": 0.7}


@dataclass(frozen=True)
class Task:
    """One run of the training notebook. Its models share checkpoints, so they stay together."""

    experiment: str
    split: str
    models: tuple[str, ...]
    seed: int = 0

    def configs(self, profile: str = "paper") -> list[Config]:
        """The configuration of each of its models."""
        return [configure(self.experiment, self.split, m, self.seed, profile) for m in self.models]


def cost(config: Config, training_nuclei: int) -> float:
    """A run's work, in samples of `global-mc`."""
    if config.model in READ_OUTS:
        return 0
    return _COST.get(config.network, 0) * config.epochs * training_nuclei


_BOTH = ("by-nucleus", "by-image")
_EXPERIMENTS = ("four-class", "three-class")
_BRANCHES = ("local", "local-mc", "global", "global-mc")
_CONTEXT = ("context", "context-unbalanced")

QUICK = [Task("four-class", "by-nucleus", STAGES)]
PAPER = [
    Task("four-class", "validation", ("local-mc", *ALTERNATIVES)),
    # Tables 1 and 3
    *(
        Task(e, s, models)
        for e in _EXPERIMENTS
        for s in _BOTH
        for models in (STAGES, ("local", "global"))
    ),
    Task("four-class", "by-block", STAGES),
    # Tables 2 and 4
    *(Task("four-class", s, ("sspp", "nep", "superpixel", "crimage", "neighbours")) for s in _BOTH),
    *(Task("three-class", s, ("vgg16",)) for s in _BOTH),
    Task("four-class", "by-block", ("neighbours", "crimage", "sspp")),
    # The control for the multi-crop module's size
    *(Task("four-class", s, ("global-uncropped",)) for s in _BOTH),
    # Our extension
    *(
        Task("four-class", s, _CONTEXT)
        for s in ("validation", "by-image", "by-block", "by-nucleus")
    ),
    Task("three-class", "by-image", _CONTEXT),
    # The models that ship
    Task("four-class", "all", _CONTEXT),
    Task("four-class", "all", ("dual",)),
    # Further seeds: for an ensemble of two, and for a firm verdict on the branches
    Task("four-class", "by-image", ("global-mc",), seed=1),
    *(Task("four-class", "by-nucleus", _BRANCHES, seed) for seed in (1, 2)),
]
