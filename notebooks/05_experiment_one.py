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
# The paper's first experiment classifies all 22,444 nuclei into four classes, in two folds. This
# chapter repeats it under both splits, from the committed records of full runs. Each point is a
# mean over seeds, and each line is a 95% interval from drawing the test images and the seeds anew.
# The folded tables give the numbers, and how many seeds each has.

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

notebook.set_up(needs_data=False)

# %%
import matplotlib.pyplot as plt
import pandas as pd

from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.report import batch, charts, runs, tables
from dvcnn_lib.report.comparison import BOTH_SPLITS, compare, differences

# %% [markdown]
# ## Do we reach the paper's scores?
#
# By nucleus we do, and by image we fall well short. The chart has the networks of the paper's Table
# 1: the two branches, each without the multi-crop module and with it (`-mc`), and `dual`, which
# fuses the two that have it. Our copy of the paper lacks its tables, so a star marks only the
# figures that its text gives.

# %% mystnb={"image": {"alt": "Weighted F1, AUC and accuracy of five networks under two splits. The paper's figures lie beside the by-nucleus points, and the by-image points are far lower."}, "figure": {"caption": "The split changes every score far more than the choice of network does."}}
networks = ["local", "local-mc", "global", "global-mc", "dual"]
table_1 = compare(networks, metric=["weighted F1", "AUC", "accuracy"])
charts.intervals(table_1, "The paper's networks")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(table_1)

# %% [markdown]
# ## Do the module, the larger view and fusing help?
#
# The larger view helps clearly. The module helps the global branch a little, though by image that
# interval just reaches zero. It shows no gain in the local branch. Fusing adds little to the global
# branch alone.
#
# Overlapping intervals in the chart above do not mean that two networks are equal, because both
# find the same images hard. So we take their difference within each draw of the images, which is
# called a *paired* difference. Each `dual` is compared with the very branches that it started from.

# %% mystnb={"image": {"alt": "Five paired differences in weighted F1 under two splits, beside a line at zero."}, "figure": {"caption": "An interval wholly to the right of zero supports the paper."}}
pairs = [
    ("local-mc", "local"),
    ("global-mc", "global"),
    ("global-mc", "local-mc"),
    ("dual", "local-mc"),
    ("dual", "global-mc"),
]
gains = differences(pairs)
charts.intervals(gains, "What each idea adds")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(gains)

# %% [markdown]
# ## How much does another training differ?
#
# Two seeds of one network differ by up to about 0.01, which is as much as most of the gains above.

# %% tags=["hide-input"] mystnb={"image": {"alt": "The weighted F1 of each seed of five networks, in two panels. The seeds of one network lie close together."}, "figure": {"caption": "Each dot is one training. Note that the two panels have different axes."}}
import seaborn as sns

rows = []
for split in BOTH_SPLITS:
    for model in networks:
        own = runs.book("four-class", split, model)
        for seed in own.predictions:
            value = own.only([seed]).score().value
            rows.append({"model": model, "split": split, "seed": seed, "weighted F1": value})
seeds = pd.DataFrame(rows)

figure, axes = plt.subplots(ncols=2, sharey=True, figsize=(6, 3))
for ax, (split, own) in zip(axes, seeds.groupby("split", sort=False), strict=True):
    sns.stripplot(own, x="weighted F1", y="model", color="black", alpha=0.6, jitter=False, ax=ax)
    ax.set(title=tables.heading(split), ylabel=None)
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
by_seed = seeds.pivot(index=["split", "model"], columns="seed", values="weighted F1")
by_seed.index = [f"{model}, {split}" for split, model in by_seed.index]
by_seed = by_seed.map("{:.3f}".format, na_action="ignore").fillna("").add_prefix("Seed ")
notebook.show(by_seed.rename_axis("Weighted F1"))

# %% [markdown]
# ## Does it beat the earlier methods?
#
# `dual` beats all four under both splits. The local branch alone does so clearly only by nucleus.
# The four are those of the paper's Table 2:
#
# - `sspp` is the plain CNN of [Sirinukunwattana et al.
#   (2016)](https://doi.org/10.1109/TMI.2016.2525803), on one patch of 27 px.
# - `nep` is the same network, averaged over the centres near the given one.
# - `superpixel` and `crimage` describe a nucleus by hand-crafted features of colour, texture and
#   shape.
#
# **All four are our approximations**, since we lack their code and the last two's specifications.

# %% mystnb={"image": {"alt": "Weighted F1 and AUC of four baselines, two branches and dual. The hand-crafted methods are lowest."}, "figure": {"caption": "By nucleus, `superpixel` is level with the plain CNN `sspp`. By image, both hand-crafted methods fall far behind every network."}}
baselines = ["superpixel", "crimage", "sspp", "nep"]
table_2 = compare([*baselines, "local-mc", "global-mc", "dual"], metric=["weighted F1", "AUC"])
charts.intervals(table_2, "Against the earlier methods")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(table_2)
pairs = [(ours, other) for ours in ("local-mc", "global-mc", "dual") for other in baselines]
notebook.show_scores(differences(pairs))

# %% tags=["remove-input"]
by_nucleus, by_image = (
    runs.book("four-class", split, "dual").minus(runs.book("four-class", split, "nep"))
    for split in BOTH_SPLITS
)
notebook.say(
    f"The paper claims a gain of 0.06 over `nep`. Ours is {by_nucleus} by nucleus, and {by_image} "
    "by image. The paper's gain fits the 0.784 that is reported second-hand for `nep`. That score "
    "was probably made with folds of whole images, so it belongs beside our by-image scores only."
)

# %% [markdown]
# ## Is every class better?
#
# We cannot say so, because on some classes the lead of `dual` over `nep` is within its interval. A
# class's accuracy is the share of its nuclei that are given that class.

# %% mystnb={"image": {"alt": "Four panels, one for each class, with the accuracy of five methods under two splits and its value."}, "figure": {"caption": "The accuracy on each class, as in the paper's Fig. 4. Every method is weakest on `others`, above all on new images."}}
per_class = compare([*baselines, "dual"], metric=[f"accuracy {name}" for name in CLASSES])
charts.class_accuracies(per_class)
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(per_class)

# %% [markdown]
# ## Where does `dual` go wrong?
#
# It confuses fibroblasts and inflammatory cells with each other, and calls many of `others` one of
# those two. The next three figures are of its first seed.

# %% tags=["hide-input"] mystnb={"image": {"alt": "A table of shares of each true class by predicted class, by nucleus, with a dark diagonal."}, "figure": {"caption": "By nucleus. Each row shows what the nuclei of one true class were called."}}
first_seed = {split: runs.book("four-class", split, "dual").first for split in BOTH_SPLITS}
charts.confusion(first_seed["by-nucleus"], "By nucleus")
plt.show()

# %% tags=["hide-input"] mystnb={"image": {"alt": "The same table by image, where the diagonal is lighter, most of all for the class others."}, "figure": {"caption": "By image. The class `others` suffers most when the test images are new."}}
charts.confusion(first_seed["by-image"], "By image")
plt.show()

# %% tags=["hide-input"] mystnb={"image": {"alt": "ROC curves of the four classes under two splits. The curve of others is the lowest by image."}, "figure": {"caption": "A ROC curve shows how many of a class's nuclei are found, against how many others are mistaken for it, as the threshold on its probability falls. AUC is an area under such curves."}}
charts.roc({tables.heading(split): table for split, table in first_seed.items()})
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
rows = {}
for split in BOTH_SPLITS:
    dual = runs.book("four-class", split, "dual")
    rows[tables.heading(split)] = {f"Fold {n}": str(dual.on_fold(n).score()) for n in (0, 1)}
notebook.show(pd.DataFrame(rows).rename_axis("Weighted F1 of dual"))

# %% [markdown]
# The folded table gives each fold on its own. By image, fold 1 is the one that holds none of the
# validation images, on which choices were made.
#
# ## How does it learn?
#
# The branches do nearly all of the learning, and fine-tuning lowers the loss only a little further.
# These curves are of the training nuclei, since the held-out ones are not looked at until the last
# epoch is over.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Training loss and accuracy over 160 epochs, with a step at epoch 50 where the rate drops."}, "figure": {"caption": "One line for each stage and fold. The step at epoch 50 is the drop in the rate, and the step at epoch 80 is the mean of two branches being better than either."}}
record = runs.full_records("four-class", "by-nucleus", "dual")[0]
charts.learning_curves(record, "Learning curves by nucleus")
plt.show()

# %% [markdown]
# ## Would something simpler do as well?
#
# It would: two seeds of the global branch, averaged, do at least as well as two views. We ran three
# controls that the paper lacks.
#
# - `global-uncropped` has five heads that all see the whole map. It asks whether cropping helps, or
#   only the size of the module.
# - `mean-of-branches` is the two branches' mean without fine-tuning.
# - `mean-of-seeds` is the mean of the first two seeds of `global-mc`.

# %% mystnb={"image": {"alt": "Three paired differences between the paper's networks and their controls."}, "figure": {"caption": "An interval to the right of zero would show that the paper's design beats the simpler one."}}
pairs = [
    ("global-mc", "global-uncropped"),
    ("dual", "mean-of-branches"),
    ("mean-of-branches", "mean-of-seeds"),
]
controls = differences(pairs)
charts.intervals(controls, "Against simpler designs")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(controls)
notebook.show_scores(compare(["global-uncropped", "mean-of-branches", "mean-of-seeds"]))

# %% [markdown]
# - We cannot tell cropping from size, since the interval of that difference includes zero.
# - Fine-tuning shows no clear gain over the plain mean of the two branches.
# - Two views are clearly worse than two seeds of the larger view.
#
# ## Do our guesses matter?
#
# None of the three alternatives that we tried beats [our guesses](../book/assumptions.md). They are
# crops of three quarters of the area, heads that share their convolution, and half the width. They
# were scored on the [validation images](04_training.ipynb) only, and a guess is kept unless an
# alternative's interval lies wholly above zero.

# %% mystnb={"image": {"alt": "Three paired differences of alternative local branches from ours, none of them wholly above zero."}, "figure": {"caption": "Each alternative minus our guess, on the 12 validation images."}}
alternatives = ["local-mc-area", "local-mc-shared", "local-mc-narrow"]
guesses = differences([(name, "local-mc") for name in alternatives], split=["validation"])
charts.intervals(guesses, "Other readings of the paper")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(guesses)
notebook.show_scores(compare(["local-mc", *alternatives], split="validation"))

# %% [markdown]
# [The front page](00_verdict.ipynb) turns this chapter's differences into verdicts.

# %% tags=["remove-input"]
batch.show_own_runs("four-class")
