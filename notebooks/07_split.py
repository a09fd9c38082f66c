# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Why the split matters
#
# The same network scores much higher when the folds divide nuclei than when they divide whole
# images. The reason is that nuclei lie closer together than a patch is wide, and that neighbours
# tend to share a class. This chapter measures both.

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
from matplotlib.patches import Rectangle
from scipy.spatial import KDTree

from dvcnn_lib.data import splits
from dvcnn_lib.report import charts, pictures, runs, tables
from dvcnn_lib.report.comparison import ALL_SPLITS, BOTH_SPLITS, compare, differences

data = notebook.load_data()

# %% [markdown]
# ## Has the network seen the test pixels?
#
# By nucleus it has seen many of them, inside the patches of other nuclei.

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "The same piece of tissue twice. By nucleus, training and test squares overlap everywhere. By image, all are test squares."}, "figure": {"caption": "Solid black squares are test patches, and dashed blue ones are training patches."}}
figure, axes = plt.subplots(ncols=2, figsize=(6, 3.9), sharey=True)
for ax, split in zip(axes, BOTH_SPLITS, strict=True):
    nuclei = splits.assign(data.nuclei, "four-class", split).query("image == 'img14'")
    ax.imshow(data.images["img14"], alpha=0.6)
    for x, y, fold in nuclei[["x", "y", "fold"]].to_numpy():
        style = {"color": "#0072B2", "linestyle": "--"} if fold else {"color": "black"}
        ax.add_patch(Rectangle((x - 18.5, y - 18.5), 36, 36, fill=False, **style))
    ax.set(title=tables.heading(split), xlim=(0, 160), ylim=(160, 0), xlabel="x (px)")
axes[0].set(ylabel="y (px)")
pictures.sign(figure, "Test and training patches", data.synthetic)
notebook.show_photo()

# %% tags=["data"]
overlapping = 0
for train, test in splits.folds(splits.assign(data.nuclei, "four-class", "by-nucleus")):
    for image, own in test.groupby("image"):
        trained_on = KDTree(train.loc[train.image == image, ["x", "y"]] // 1)
        distance, _ = trained_on.query(own[["x", "y"]] // 1, p=float("inf"))  # along x or y
        overlapping += (distance < 36).sum()
share = overlapping / len(data.nuclei)
notebook.say(f"By nucleus, {share:.1%} of the test patches overlap a training patch.")

# %% [markdown]
# ## How far can one get without looking?
#
# By nucleus, position alone does about as well as the hand-crafted features of `crimage`. The
# control `neighbours` sees no pixels at all. It gives each nucleus the vote of the five nearest
# training nuclei in its image. By image there are none, so it can only name the commonest class.
#
# The chart adds a third split. *By block* trains on images 1 to 50 and tests on the rest, and then
# the other way round. Images with consecutive numbers often look like one slide, so this is the
# nearest that we have to new slides. It also adds `context`, [our own network](10_context.ipynb).

# %% mystnb={"image": {"alt": "Weighted F1 of six models under three splits. The neighbours control is high by nucleus and near the bottom otherwise."}, "figure": {"caption": "A method that never looks at the image does well by nucleus, so that split rewards more than recognising a nucleus."}}
models = ["neighbours", "crimage", "sspp", "global-mc", "dual", "context"]
scores = compare(models, split=ALL_SPLITS)
charts.intervals(scores, "Three splits")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(scores)
notebook.show_scores(differences([("neighbours", "crimage"), ("dual", "sspp")], split=ALL_SPLITS))

# %% [markdown]
# ## How much does each model lose?
#
# Every model loses on new images, and `context` loses the least.

# %% tags=["hide-input"] mystnb={"image": {"alt": "The change in weighted F1 from the by-nucleus split for five models. All are negative, and context's is nearest to zero."}, "figure": {"caption": "Each model's score under a harder split minus its own score by nucleus, paired by image."}}
rows = []
for split in ("by-image", "by-block"):
    for model in models[1:]:
        easy = runs.book("four-class", "by-nucleus", model).score()
        change = runs.book("four-class", split, model).score() - easy
        row = {"model": model, "split": split, "metric": "change in weighted F1"}
        rows.append(row | change.numbers())
losses = pd.DataFrame(rows)
charts.intervals(losses, "The cost of new images")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(losses)

# %% [markdown]
# By block, `dual` has no clear lead left over the plain CNN `sspp`.
#
# A score by nucleus says how well a model fills in an image that is half labelled. For a new image,
# read the by-image score, and for a new slide, the by-block one. None of these splits is by
# patient, since the data set does not say which images share one.
