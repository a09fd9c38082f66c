# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Build on it
#
# Any idea of yours can train on the book's splits, leave the same kind of record, and stand beside
# the paper's network with a paired interval. This chapter changes a setting, defines a network of
# three views, brings in another tool's predictions, and exports a table and a figure for a paper.
# **Every run that this chapter trains is shortened to two epochs**, and is labelled so. For the
# whole schedule, set `profile` to `"paper"`.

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

# %% tags=["data"]
import keras
import matplotlib.pyplot as plt
import pandas as pd
from keras import layers

from dvcnn_lib.data import patches, splits
from dvcnn_lib.experiments.methods import Method
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.experiments.runner import run
from dvcnn_lib.models import dvcnn
from dvcnn_lib.report import batch, charts
from dvcnn_lib.report.comparison import compare

profile = "quick"
out = batch.output_folder(None, profile)  # runs/quick
data = notebook.load_data()

# %% [markdown]
# ## How do I change a setting?
#
# Pass it to `configure`, and give the result to `run`. Any field of
# [`Config`](../book/api.md#experiments) or of its architecture will do. Choose between variants on
# the `validation` split, and test only the one that you keep, or your test score will flatter it.
# Here we ask whether smaller corners suit a narrow local branch.

# %% tags=["remove-output", "nbval-ignore-output"]
narrow = {"widths": (16, 16, 32, 32), "head_width": 32}
variants = {}
for fraction in (0.75, 0.5):
    config = configure(
        "four-class", "validation", "local-mc", profile=profile, crop_fraction=fraction, **narrow
    )
    variants[f"corners of {fraction}"] = run(config, data, out)

# %% tags=["nbval-ignore-output"]
notebook.show_scores(compare(variants, against="corners of 0.75"))

# %% [markdown]
# A run this short cannot settle it, and a difference whose interval includes zero is no reason to
# change. A run that you do not name is filed under its changed settings, so it never replaces
# another, and never passes for one of the book's.

# %%
print(config.label)

# %% [markdown]
# ## How do I train a network of my own?
#
# Write a function from a configuration to a Keras model, and pass it to `run` as a `Method`. The
# model may take any number of square patches of any size, with pixels from 0 to 255, and must end
# in a softmax. `run` reads the sizes off its inputs, and trains it as the paper trains a branch.
#
# This one adds a third view of 72 px, at half the resolution, and joins the views' features in
# place of their answers.


# %%
def encode(patch):
    x = layers.Rescaling(1 / 128, offset=-1)(patch)
    if patch.shape[1] > 36:
        x = layers.AveragePooling2D(2)(x)
    for width in (16, 32, 64):
        x = layers.Conv2D(width, 3, strides=2, activation="relu")(x)
        x = layers.BatchNormalization(momentum=0.9)(x)
    return layers.Flatten()(x)


def three_views(config):
    views = [keras.Input((side, side, 3)) for side in (27, 36, 72)]
    features = layers.Concatenate()([encode(patch) for patch in views])
    return keras.Model(views, dvcnn.softmax_layer(features, len(config.classes)))


# %% tags=["remove-output", "nbval-ignore-output"]
config = configure("four-class", "by-image", "own", profile=profile, name="three-views")
mine = run(config, data, out, method=Method(network=three_views))

# %% [markdown]
# Running that cell again returns the finished record at once. If you edit the network first, `run`
# notices. It then trains a quick run anew, and refuses to replace a longer one unless you pass
# `overwrite=True`.
#
# ## How do I bring in another tool?
#
# Train it on the same folds, and save its predictions under the nuclei's numbers. This command
# writes every nucleus with its position, its label and the fold that holds it out under each split,
# where −1 means that it only trains:
#
# ```bash
# dvcnn data --export folds.csv
# ```
#
# The tool's table needs a column `nucleus`, and either one column `class` or a column `p_<class>`
# for each class. Here the other tool is a logistic regression on a nucleus's mean colour.

# %%
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

nuclei = splits.with_every_split(data.nuclei)  # the table that the command writes
colour = patches.windows(data.images, nuclei, size=9).mean(axis=(1, 2)) / 255
same_folds = PredefinedSplit(nuclei["four-class/by-image"])
classes = cross_val_predict(LogisticRegression(), colour, nuclei.label, cv=same_folds)
other_tool = pd.DataFrame({"nucleus": nuclei.index, "class": classes})

# %% [markdown]
# ## How do I compare them?
#
# Give them all to `compare`, which takes the book's models by name, your records, and tables or CSV
# files. It returns numbers: each model's `value` with its interval from `low` to `high`, its
# `seeds`, and its paired `difference` from the model that you name. It refuses to pair models that
# were not tested on the same nuclei.

# %% tags=["nbval-ignore-output"]
models = {"dual": "dual", "three-views": mine, "mean colour": other_tool}
if data.synthetic:  # the synthetic nuclei are not the book's
    models = {"three-views": mine}

table = compare(models, split="by-image", against=next(iter(models)), out=out / "table.tex")
notebook.show_scores(table)

# %% tags=["data", "remove-cell"]
# The tests cannot compare the table above, since a training differs between processors. They
# compare its other rows here, and check that the three views beat the mean colour.
if not data.synthetic:
    notebook.show_scores(table[table.note == ""])
    assert table.value[1] > table.value[2]

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Weighted F1 by image of dual, the shortened three-view network and the mean colour, with intervals."}, "figure": {"caption": "Two epochs cannot show what the three views are worth. They show only that the network learns."}}
figure = charts.intervals(table, "An idea beside the paper's network")
figure.savefig(out / "figure.pdf")
plt.show()

# %% [markdown]
# The last two cells also wrote `table.tex` and `figure.pdf`. The table goes into a paper with
# LaTeX's `\input` and needs no package, and a name that ends in `.csv` gives the plain numbers.
# Every function in `charts` returns its figure. For a firm comparison, run three seeds and give
# `compare` the list of their records, or their folder.
#
# ## How do I run a sweep?
#
# Run [the training notebook](04_training.ipynb) once for each setting. papermill sets any of them,
# the terminal shows the progress, and the output notebook ends with the paired difference from the
# book's run, where the book has one for that model and split.
#
# ```bash
# papermill notebooks/04_training.ipynb wide.ipynb -p split by-image -p name wide \
#     -p epochs 40 -p rate 0.003 -p widths 48,48,96,96 -p crop_fraction 0.5
# ```
#
# That trains the three stages, and records them as `wide-local-mc`, `wide-global-mc` and `wide`. It
# scores them on test images, so it suits a variant that you have already chosen. A shell loop makes
# a sweep on the validation images:
#
# ```bash
# for rate in 0.0003 0.001 0.003; do
#     papermill notebooks/04_training.ipynb "rate-$rate.ipynb" -p out runs/sweep -p profile paper \
#         -p split validation -p models local-mc -p rate "$rate" -p name "rate-$rate"
# done
# ```
#
# On [a Dask cluster](../book/slides.md#on-a-cluster), map a function over the settings. The workers
# must see the data and the output folder.
#
# ```python
# from distributed import Client
#
# from dvcnn_lib.data import sources
# from dvcnn_lib.experiments.protocol import configure
# from dvcnn_lib.report.comparison import compare
#
#
# def try_rate(rate):
#     from dvcnn_lib.experiments.runner import run
#
#     config = configure("four-class", "validation", "local-mc", profile="quick", rate=rate)
#     return run(config, sources.dataset(), "runs/sweep")
#
#
# with Client("tcp://127.0.0.1:8786") as client:
#     records = client.gather(client.map(try_rate, [0.0003, 0.001, 0.003]))
# print(compare(records)[["model", "value", "low", "high", "note"]])
# ```
#
# After either, `compare(sorted(Path("runs/sweep/results/four-class/validation").iterdir()))` gives
# one table of everything in that folder.
