"""Every run that the book asks for, in the order in which to make them."""

from dataclasses import dataclass, replace

from dvcnn_lib.experiments.protocol import Config, configure


@dataclass(frozen=True)
class Task:
    """One run of the training notebook. Its models share checkpoints, so they stay together."""

    experiment: str
    split: str
    models: tuple[str, ...]
    seed: int = 0

    def configs(self, profile: str = "paper") -> list[Config]:
        """The configuration of each of its models."""
        return [
            configure(self.experiment, self.split, model, self.seed, profile)
            for model in self.models
        ]


FIRM_SEEDS = 3  # of each model that a verdict uses
STAGES = ("local-mc", "global-mc", "dual")
PLAIN_BRANCHES = ("local", "global")
BASELINES = ("sspp", "nep", "superpixel", "crimage")
ALTERNATIVES = ("local-mc-area", "local-mc-shared", "local-mc-narrow")
CONTEXT = ("context",)


def _under_both_splits(experiment: str, models: tuple[str, ...]) -> list[Task]:
    return [Task(experiment, "by-nucleus", models), Task(experiment, "by-image", models)]


QUICK = Task("four-class", "by-nucleus", STAGES)

VERDICT = [
    *_under_both_splits("four-class", STAGES),
    *_under_both_splits("four-class", PLAIN_BRANCHES),
    *_under_both_splits("four-class", BASELINES),
    *_under_both_splits("three-class", STAGES),
    *_under_both_splits("three-class", ("vgg16",)),
]
PAPER = [
    *VERDICT,
    # The rest of Tables 3 and 4
    *_under_both_splits("three-class", PLAIN_BRANCHES),
    *_under_both_splits("three-class", ("alexnet", "googlenet")),
    # Our guesses, our controls and the hardest split
    Task("four-class", "validation", ("local-mc", *ALTERNATIVES)),
    *_under_both_splits("four-class", ("global-uncropped", "neighbours")),
    Task("four-class", "by-block", STAGES),
    Task("four-class", "by-block", ("neighbours", "crimage", "sspp")),
    # Our extension
    Task("four-class", "validation", CONTEXT),
    *_under_both_splits("four-class", CONTEXT),
    Task("four-class", "by-block", CONTEXT),
    Task("three-class", "by-image", CONTEXT),
    *(Task("four-class", "by-image", CONTEXT, seed) for seed in range(1, FIRM_SEEDS)),
    # The shipped network's control. On all the nuclei, it is scored on the other cohorts.
    Task("four-class", "by-image", ("context-small",)),
    Task("four-class", "all", ("context-small",)),
    Task("four-class", "all", ("dual",)),
    # The further seeds of a firm verdict
    *(replace(task, seed=seed) for task in VERDICT for seed in range(1, FIRM_SEEDS)),
]

#: These need the other cohorts too. The second is the `context` that ships.
POOLED = [Task("four-class", split, ("context-pooled",)) for split in ("by-image", "all")]
