# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What a split by nucleus gives away
#
# Does it matter how the folds are drawn? If nuclei are dealt out at random, each test nucleus
# lies among training nuclei of the same image. We do not know which split the authors used. This
# chapter says only what we measured under each.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/07_split.ipynb)

# %% tags=["hide-input", "remove-output", "nbval-ignore-output"]
# Set-up. In Colab this installs the project and fetches the data.
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("dvcnn_lib"):
    project = "dvcnn[pretrained] @ git+https://github.com/YOUR_ACCOUNT/dvcnn"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", project], check=True)

from dvcnn_lib.report import notebook

notebook.set_up()

# %% mystnb={"image": {"alt": "The same piece of tissue twice. By nucleus, training and test squares overlap everywhere. By image, all are test squares."}} tags=["data"]
import matplotlib.pyplot as plt
from matplotlib.patches import Rectangle
from scipy.spatial import KDTree

from dvcnn_lib.data import splits
from dvcnn_lib.report import pictures, tables

data = notebook.load_data()
_, axes = plt.subplots(1, 2, figsize=(9, 5))
for ax, split in zip(axes, tables.SPLITS, strict=True):
    nuclei = splits.assign(data.nuclei, "four-class", split).query("image == 'img14'")
    ax.imshow(data.images["img14"], alpha=0.6)
    for x, y, fold in nuclei[["x", "y", "fold"]].to_numpy():
        style = {"color": "#0072B2", "linestyle": "--"} if fold else {"color": "black"}
        ax.add_patch(Rectangle((x - 18.5, y - 18.5), 36, 36, fill=False, **style))
    ax.set(
        title=tables.heading(split), xlim=(0, 160), ylim=(160, 0), xlabel="x (px)", ylabel="y (px)"
    )
pictures.finish("Test patches (solid) and training patches (dashed)", data.synthetic)

# %% [markdown]
# On the left, the network has trained on many of the very pixels that it is tested on. How often?

# %% tags=["data"]
overlapping = 0
for train, test in splits.folds(splits.assign(data.nuclei, "four-class", "by-nucleus")):
    for image, own in test.groupby("image"):
        known = KDTree(train.loc[train.image == image, ["x", "y"]] // 1)
        overlapping += (known.query(own[["x", "y"]] // 1, p=float("inf"))[0] < 36).sum()
notebook.say(
    f"By nucleus, {overlapping / len(data.nuclei):.1%} of the test patches overlap a training patch."
)

# %% [markdown]
# ## How far can one get without looking?
#
# The control `neighbours` sees no pixels. It gives each nucleus the vote of the five nearest
# training nuclei in its image. By image there are none, and it can only name the commonest class.

# %%
models = ["neighbours", "crimage", "sspp", "global-mc", "dual", "context"]
notebook.show(tables.ours("four-class", models, "weighted F1", tables.ALL_SPLITS))
pairs = [("neighbours", "crimage")]
notebook.show(tables.differences("four-class", pairs, "weighted F1", tables.ALL_SPLITS))

# %% [markdown]
# By nucleus, position alone scores a little above the hand-crafted `crimage`, though the interval
# allows either order.
#
# *By block* trains on images 1 to 50 and tests on the rest, and the other way round. Images with
# consecutive numbers often look like one slide, so this is the nearest we have to new slides.
#
# ## How much does each model lose?

# %%
import pandas as pd

from dvcnn_lib.report.scores import scores

losses = {}
for model in models:
    first, *rest = (scores("four-class", s, model)["weighted F1"] for s in tables.ALL_SPLITS)
    losses[model] = [str(later - first) for later in rest]
columns = ["By image − by nucleus", "By block − by nucleus"]
notebook.show(pd.DataFrame(losses, columns).T.rename_axis("Difference in weighted F1"))

# %% [markdown]
# Every model loses, and `context` the least. By block, `dual` has no clear lead left over the
# small `sspp`.

# %%
pairs = [("dual", "sspp")]
notebook.show(tables.differences("four-class", pairs, "weighted F1", tables.ALL_SPLITS))

# %% [markdown]
# A score by nucleus answers "how well can I fill in an image that is half labelled?". For a new
# image, read the by-image column, and for a new slide, the by-block one. None of these splits is
# by patient, since the data set does not say which images share one.
