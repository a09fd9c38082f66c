# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Training in three stages
#
# The paper trains the local branch, then the global branch, and then both together at a much lower
# learning rate. This chapter does the same step by step, for two epochs a stage in place of 80.
# **Its scores are those of a shortened run**, and are not results. The notebook is also the entry
# for [full runs](#how-do-i-make-a-full-run). The parameters that are folded away here choose the
# run that its last cell makes, and do not change the lesson.

# %% tags=["remove-cell", "remove-output", "nbval-ignore-output"]
# Set-up. If dvcnn is not installed, as in Colab, this cell installs it from `project`:
# the path of its folder or wheel, or "git+" and the address of its repository.
import importlib.util
import subprocess
import sys

project = ""
if not importlib.util.find_spec("dvcnn_lib"):
    if not project:
        raise RuntimeError("Set `project` above to dvcnn's folder, wheel or git address.")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", project], check=True)

from dvcnn_lib.report import notebook

notebook.set_up(needs_keras=True)
_before_parameters = set(globals())

# %% tags=["parameters", "hide-cell"]
experiment = "four-class"  # or three-class
split = "by-nucleus"  # or by-image, by-block, validation, all
seed = 0
profile = "quick"  # two epochs per stage; "paper" is the full schedule
models = "local-mc,global-mc,dual"  # any of the book's models, with commas between
name = None  # what to call a variant; by default, the model and its changed settings
data = None  # the data set's folder or zip; by default DVCNN_DATA
out = None  # records go to <out>/results; by default runs/<profile>
overwrite = False  # whether to replace another run of the same name

# None keeps the book's value. The API reference explains each, under Config.
epochs = None  # 80, of each stage
batch_size = None  # 256
rate = None  # 0.001
drop_epoch = None  # five eighths of the epochs
fine_tuning_rate = None  # 0.00001
orientations = None  # one, or all
edge = None  # reflect, edge or constant
centre_late = None  # True
nep_radius = None  # 4
widths = None  # 32,32,64,64
head_width = None  # 64
crop_fraction = None  # 0.75
crop_of = None  # side, or area
share_heads = None  # False
plain_head = None  # True
fusion = None  # mean, or concatenate
momentum = None  # 0.9
encoder = None  # resnet34, or resnet18; this and the rest are for `context` and its kin
nuclei_per_crop = None  # 28
threshold = None  # 0.25
peak_cells = None  # 3
temperature = None  # 0.8
balance = None  # 0.5
inflammatory_odds = None  # 1.0
stain_sigma = None  # 0.35
bump_px = None  # 2.8
cohort_epochs = None  # 0

# %% tags=["hide-cell"]
# A misspelt parameter or a bad value stops the notebook here, before any training.
_given = {key: value for key, value in globals().items() if key not in _before_parameters}

from dvcnn_lib.report import batch

job = batch.plan(_given)

# %% [markdown]
# ## Which nuclei train, and which test?
#
# A *split* divides the nuclei into *folds*, and a network is always scored on a fold that it did
# not train on. The book's four-class results use two folds, each scored by a network that trained
# on the other. Here we use the split that is set aside for trying things out: 38 images train, and
# 12 *validation images* are scored. The book's choices are made on those, with [a few
# exceptions](../book/method.md#where-test-scores-were-known).

# %% tags=["data"]
import keras
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.experiments import folds, stages
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.models import dvcnn
from dvcnn_lib.report import example

dataset = notebook.load_data(data)
config = configure("four-class", "validation", "dual", epochs=2)
((fold, held_out),) = folds.divide(config, dataset, checkpoints=job.folder / "lesson")
print(f"{len(fold.nuclei):,} nuclei train.")
print(f"{len(held_out):,} are held out.")

# %% [markdown]
# ## What does one step of training do?
#
# One step shows the network a *batch* of 256 patches, each in a random orientation, and changes its
# weights to lower the *loss*. The loss is the categorical cross-entropy: the mean, over the $B$
# nuclei of the batch, of minus the logarithm of the probability given to the true class $y_i$.
#
# $$
# L = -\frac{1}{B} \sum_{i=1}^{B} \log \sigma(\tilde z_i)_{y_i}
# $$

# %% tags=["data"]
rng = np.random.default_rng(0)
rows = rng.choice(len(fold.nuclei), size=config.batch_size, replace=False)
windows = patches.windows(dataset.images, fold.nuclei.iloc[rows])
turned = patches.augment(windows, orientations=rng.integers(8, size=len(rows)))
(x,) = patches.views(turned, [27])
y = fold.labels[rows]

keras.utils.set_random_seed(0)
network = dvcnn.branch("local-mc", n_classes=4)
probabilities = keras.ops.convert_to_numpy(network(x, training=True))
loss = -np.log(probabilities[np.arange(len(y)), y]).mean()
print(f"Loss of an untrained branch: {loss:.1f}")

# %% [markdown]
# Guessing evenly among four classes would cost $\log 4 \approx 1.4$, so the branch knows nothing
# yet. The optimiser, Adam, now follows the gradient of that loss. Keras computes the same number
# that we did, and a few steps on this one batch bring it down.

# %% tags=["data"]
network.compile(keras.optimizers.Adam(config.rate), "sparse_categorical_crossentropy")
losses = []
for _ in range(5):
    network.reset_metrics()
    losses.append(network.train_on_batch(x, y))

assert np.isclose(losses[0], loss, atol=0.01)
print(f"The loss fell: {losses[-1] < losses[0]}")

# %% [markdown]
# ## What is the schedule?
#
# Each branch trains for 80 epochs at a learning rate of 0.001, which is divided by 10 after epoch
# 50. The fused network then trains for 80 more at 0.00001, which is called *fine-tuning*. Our
# shortened run has the same rates, with the drop after its first epoch.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Learning rate by epoch: 0.001 for 50 epochs, 0.0001 for 30, then 0.00001 for 80 epochs of fine-tuning."}, "figure": {"caption": "The paper's schedule. Fine-tuning takes steps a hundred times smaller than the first ones, so it can only adjust what the branches have learnt."}}
import seaborn as sns

paper = configure("four-class", "by-nucleus", "dual")
schedule = pd.DataFrame({"rate": paper.rates + [paper.fine_tuning_rate] * paper.epochs})
schedule["stage"] = np.repeat(["each branch alone", "both together"], paper.epochs)
schedule["epoch"] = schedule.index + 1
ax = sns.lineplot(schedule, x="epoch", y="rate", hue="stage", palette=["black", "#CC79A7"])
ax.set(title="Adam's learning rate", yscale="log")
plt.show()

# %% [markdown]
# ## Stages one and two: each branch alone
#
# `train_branch` builds a branch and repeats the step above, batch after batch and epoch after
# epoch. We note each network's accuracy on the held-out nuclei, and what it says about [our
# nucleus](02_patches.ipynb).

# %% tags=["remove-output", "nbval-ignore-output"]
scores = {}
ours = example.nucleus(dataset)


def score(title, network):
    held_out_p = stages.classify(network, config, dataset, held_out)
    predicted = np.take(config.classes, held_out_p.argmax(axis=1))
    (our_p,) = stages.classify(network, config, dataset, ours)
    scores[title] = {
        "Accuracy": (predicted == held_out.label).mean(),
        "Our nucleus": our_p[config.classes.index(ours.label.item())],
    }


local = stages.train_branch("local-mc", config, fold)
score("local-mc", local)

global_ = stages.train_branch("global-mc", config, fold)
score("global-mc", global_)

# %% [markdown]
# ## Stage three: fuse, and fine-tune
#
# The fused network starts from the weights of the two branches. We score it before it has trained
# at all, and again after fine-tuning, in which the loss is taken on the mean of the two answers.

# %% tags=["remove-output", "nbval-ignore-output"]
dual = stages.fuse(local, global_, config, fold)
score("fused", dual)

stages.fine_tune(dual, config, fold)
score("fused and fine-tuned", dual)

# %% tags=["nbval-ignore-output", "hide-input"]
title = "Synthetic data" if dataset.synthetic else "Shortened run"
notebook.show(pd.DataFrame(scores).T.map("{:.2f}".format).rename_axis(title))

assert dataset.synthetic or scores["fused and fine-tuned"]["Accuracy"] > 0.6

# %% [markdown]
# The last column is the probability given to the true class of our nucleus, which is still low: it
# is a hard one. Two epochs are enough to beat guessing by far, but too few to rank these networks.
# For that, [the next chapter](05_experiment_one.ipynb) reads the records of full runs.
#
# ## How do I make a full run?
#
# Run this notebook with [papermill](https://papermill.readthedocs.io), which sets its parameters
# from the command line.
#
# ```bash
# papermill notebooks/04_training.ipynb out.ipynb \
#     -p experiment four-class -p split by-image -p seed 1 -p profile paper
# ```
#
# The last cell then does all of the above for each fold, and writes a
# [record](../book/records.md#run-records) of the predictions. In `out.ipynb` it shows the run's
# scores, with their paired differences from the book's. After a crash, the same command continues
# from the last epoch. [Build on it](13_build_on_it.ipynb) shows how to change any setting.

# %% tags=["remove-output", "nbval-skip"]
records = batch.complete(job, dataset)
batch.show(records)
