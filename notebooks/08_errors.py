# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Errors and robustness
#
# A score says how often the network is wrong, and this chapter looks at when. It shows the worst
# mistakes, checks whether the probabilities mean what they say, and tests the paper's reason for
# the multi-crop module.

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

notebook.set_up()

# %% tags=["data"]
import matplotlib.pyplot as plt
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.experiments import metrics
from dvcnn_lib.report import charts, pictures, runs
from dvcnn_lib.report.comparison import BOTH_SPLITS, compare

data = notebook.load_data()

# %% [markdown]
# ## What do the worst mistakes look like?
#
# Many of them look like the class that the network chose. The people who labelled them had the
# whole image, and the network had only these squares. They are from the first seed of `dual`, by
# nucleus.

# %%
table = runs.book("four-class", "by-nucleus", "dual").first
table = table.assign(predicted=metrics.likeliest(table)).join(metrics.confidence(table))
wrong = table[~table.right].sort_values("confidence", ascending=False, kind="stable")
sure = (wrong.confidence > 0.9).sum()
notebook.say(f"Of {len(wrong):,} mistakes, {sure:,} were given a probability above 0.9.")

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "For each true class, five patches that the network confidently gave another class."}, "figure": {"caption": "The most confident mistakes. A row's title is the true class, and the word beneath a patch is what the network called it."}}
if data.synthetic:
    print("This picture needs the real images.")
else:
    rows, called = {}, []
    for label, own in wrong.groupby("label"):
        rows[label] = patches.windows(data.images, data.nuclei.loc[own.nucleus[:5]], size=36)
        called.append(list(own.predicted[:5]))
    pictures.sign(pictures.gallery(rows, called), "Sure, and wrong", data.synthetic)
    plt.show()

# %% [markdown]
# ## What becomes of `others`?
#
# Most of its mistakes go to the inflammatory and fibroblast classes. It is the rarest class, and it
# is defined by what it is not, so there is no one look to learn.

# %%
shares = table[table.label == "others"].predicted.value_counts(normalize=True)
notebook.show(shares.map("{:.0%}".format).rename("Share of others").rename_axis("Called"))

# %% [markdown]
# ## Can the probabilities be trusted?
#
# By nucleus they nearly can, but on new images the network is too sure of itself. A network's
# *confidence* is the probability that it gives to its answer. If that is honest, then of the
# answers given with 0.8, 80% are right.

# %% mystnb={"image": {"alt": "Accuracy against confidence for dual under two splits, beside the diagonal of perfect calibration. The by-image curve is lower."}, "figure": {"caption": "A point below the diagonal means that the network is surer than it should be."}}
first_seeds = {split: runs.book("four-class", split, "dual").first for split in BOTH_SPLITS}
charts.reliability(first_seeds)
plt.show()

# %% [markdown]
# The *calibration error* in the folded table is the mean distance from that diagonal, over 15 bins
# of confidence that are weighted by their nuclei.

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(compare(["local-mc", "global-mc", "dual"], metric="calibration error"))

# %% [markdown]
# ## Does multi-crop tolerate a misplaced centre?
#
# It does not: with our layer widths, the module makes each branch *more* sensitive to one.
# Tolerance is the paper's argument for the module. To test it, we moved each held-out centre by up
# to 6 px, about a nucleus's radius, and classified it again. Some loss is unavoidable, since 6 px
# away another nucleus may be the nearer one.

# %% mystnb={"image": {"alt": "Weighted F1 falling as the centre is moved from 0 to 6 pixels. The branches with the module fall further than those without."}, "figure": {"caption": "If the paper's argument held, `local-mc` would lie above `local`, and `global-mc` above `global`. The bands are 95% intervals."}}
models = ["dual", "global-mc", "local-mc", "global", "local"]
shifted = {split: {model: runs.shifted(split, model) for model in models} for split in BOTH_SPLITS}
labels = {"xlabel": "shift of the centre (px)", "ylabel": "change in weighted F1"}
charts.trends(shifted["by-nucleus"], title="The cost of a misplaced centre, by nucleus", **labels)
plt.show()

# %% tags=["hide-input"] mystnb={"image": {"alt": "Two paired differences at a shift of 6 pixels, under two splits. All four intervals lie left of zero."}, "figure": {"caption": "The change at 6 px with the module, minus the change without it. The argument needs these to be above zero, and all are below it."}}
rows = []
for split, by_model in shifted.items():
    changes = {model: by_px[6] for model, by_px in by_model.items()}
    for view in ("local", "global"):
        changes[f"{view}-mc − {view}"] = changes[f"{view}-mc"] - changes[view]
    for name, change in changes.items():
        row = {"model": name, "split": split, "metric": "change in weighted F1"}
        rows.append(row | change.numbers())
at_6_px = pd.DataFrame(rows)
charts.intervals(at_6_px[~at_6_px.model.isin(models)], "What the module adds at 6 px")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(at_6_px)
