# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Experiment one: four classes
#
# Do we get the paper's scores, and do its parts help as it says? Each nucleus is classified once,
# by the model of the fold that held it out. Brackets hold a 95% interval from resampling images.
# Unless a cell names its seeds it has one, and its interval covers the test sample only.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/05_experiment_one.ipynb)

# %% tags=["hide-input", "remove-output", "nbval-ignore-output"]
# Set-up. In Colab this installs the project.
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("dvcnn_lib"):
    project = "dvcnn[pretrained] @ git+https://github.com/YOUR_ACCOUNT/dvcnn"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", project], check=True)

from dvcnn_lib.report import notebook

notebook.set_up(needs_data=False)

# %%
from dvcnn_lib.report import charts, scores, tables

experiment = "four-class"
networks = ["local", "local-mc", "global", "global-mc", "dual"]

# %% [markdown]
# ## Table 1: with and without multi-crop
#
# Our copy of the paper lacks its tables, so only the figures in its text stand beside ours.

# %%
for metric in "weighted F1", "AUC", "accuracy":
    notebook.show(tables.beside_paper(experiment, networks, metric))

# %% [markdown]
# Overlapping intervals do not mean that two models are equal, because both find the same images
# hard. To compare two models, we take their difference within each resample.

# %%
pairs = [("local-mc", "local"), ("global-mc", "global"), ("global-mc", "local-mc")]
pairs += [("dual", "local-mc"), ("dual", "global-mc")]
notebook.show(tables.differences(experiment, pairs, "weighted F1"))

# %% [markdown]
# An interval wholly above zero supports the paper. The module helps the global branch a little,
# and shows no gain in the local one. The larger view is the better, and `dual` adds little to it.
#
# Here is `dual` on each fold: by image, fold 1 is the one that holds none of the validation images.

# %%
notebook.show(tables.by_fold("dual"))

# %% [markdown]
# How much does another training differ? Here is each seed of the networks that have several.

# %%
notebook.show(tables.by_seed("by-nucleus", networks[:4]))
notebook.show(tables.by_seed("by-image", ["global-mc"]))

# %% [markdown]
# `dual` starts from seed 0, which is the best seed of `global-mc`. That flatters it against the
# mean of the seeds. Against the very branch that it started from, its gain is not clear:

# %%
for split in tables.SPLITS:
    notebook.say(f"{tables.heading(split)}: {scores.gain_over_own_branch(split)}")

# %% [markdown]
# ## Table 2 and Fig. 4: other methods
#
# `sspp` is the softmax CNN of {cite:t}`sirinukunwattana2016` on one patch, and `nep` averages it
# over nearby centres. `superpixel` and `crimage` use hand-crafted features, and are
# **approximations**, since we lack their specifications.

# %%
others = ["superpixel", "crimage", "sspp", "nep"]
for metric in "weighted F1", "AUC":
    notebook.show(tables.beside_paper(experiment, [*others, "dual"], metric))
pairs = [(branch, other) for branch in ("local-mc", "global-mc") for other in others]
notebook.show(tables.differences(experiment, pairs, "weighted F1"))

# %% [markdown]
# The weighted F1 reported second-hand for `nep` is 0.784. Its folds probably divided images, so
# it belongs beside the by-image column only.

# %% mystnb={"image": {"alt": "Bars of each class's F1 for each method. Every method is weakest on the class others."}}
charts.per_class(experiment, "by-nucleus", [*others, "local-mc", "global-mc", "dual"])

# %% [markdown]
# ## Where does `dual` go wrong, and how does it learn?

# %% mystnb={"image": {"alt": "Confusion matrix and ROC curves of the dual network."}}
charts.confusion_and_roc(experiment, "dual", tables.SPLITS)

# %% mystnb={"image": {"alt": "Training loss and accuracy over 160 epochs, with a step at epoch 50 where the rate drops."}}
for record in scores.full_records(experiment, "by-nucleus", "dual")[:1]:
    charts.learning_curves(record, "Learning curves by nucleus: one line per stage and fold")

# %% [markdown]
# The step at epoch 50 is the drop in the rate. These curves are of the training nuclei: held-out
# nuclei are not looked at until the last epoch is over.
#
# ## Controls that the paper lacks
#
# | Difference | Asks |
# |---|---|
# | `global-mc` − `global-uncropped` | Does cropping help, or only the five heads? |
# | `dual` − `mean-of-branches` | Does fine-tuning add to a plain mean? |
# | `mean-of-branches` − `mean-of-seeds` | Do two views beat two seeds of `global-mc`? |

# %%
controls = ["global-uncropped", "mean-of-branches", "mean-of-seeds"]
notebook.show(tables.ours(experiment, controls, "weighted F1"))
pairs = [("global-mc", controls[0]), ("dual", controls[1]), (controls[1], controls[2])]
notebook.show(tables.differences(experiment, pairs, "weighted F1"))

# %% [markdown]
# - **Cropping or size?** We cannot tell. Five uncropped heads score between `global` and
#   `global-mc`, and the interval of the difference includes zero.
# - **Fine-tuning** shows no gain over the plain mean of the two branches.
# - **Two views** show no gain over two seeds of the larger one. What `dual` gains, a plain ensemble
#   gains too.
#
# ## Do our guesses matter?
#
# We tried three alternatives to [our guesses](../book/assumptions.md) on the validation images:
# crops of three quarters of the area, heads that share their convolution, and half the width.
# A guess is kept unless an alternative's interval lies wholly above zero.

# %%
alternatives = ["local-mc-area", "local-mc-shared", "local-mc-narrow"]
notebook.show(tables.ours(experiment, ["local-mc"], "weighted F1", ["validation"]))
pairs = [(name, "local-mc") for name in alternatives]
notebook.show(tables.differences(experiment, pairs, "weighted F1", ["validation"]))

# %% [markdown]
# The [front page](00_verdict.ipynb) turns this chapter's differences into verdicts.

# %% tags=["remove-input"]
notebook.show_this_run(experiment)
