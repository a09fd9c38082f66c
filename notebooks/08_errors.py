# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Errors
#
# When `dual` is wrong, what does that look like, and does it know? This chapter reads its
# committed predictions, by nucleus unless a table names the split.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/08_errors.ipynb)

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

# %% tags=["data"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.experiments import metrics
from dvcnn_lib.report import charts, pictures, scores, tables

data = notebook.load_data()
table = scores.predictions("four-class", "by-nucleus", "dual")[0]
_, p = metrics.arrays(table)
table = table.assign(predicted=np.take(CLASSES, p.argmax(axis=1)), confidence=p.max(axis=1))

# %% [markdown]
# ## The most confident mistakes

# %% mystnb={"image": {"alt": "For each true class, eight patches that the network confidently gave another class."}} tags=["data"]
wrong = table[table.label != table.predicted].sort_values(
    "confidence", ascending=False, kind="stable"
)
worst = dict(iter(wrong.groupby("label").head(8).groupby("label")))
if data.synthetic:
    notebook.say("This picture needs the real images.")
else:
    rows = {
        c: patches.windows(data.images, data.nuclei.loc[w.nucleus], 36) for c, w in worst.items()
    }
    pictures.gallery(rows, [list(w.predicted) for w in worst.values()])
    pictures.finish("True class at the left, predicted class above", data.synthetic)
print(
    f"{(wrong.confidence > 0.9).sum():,} of the {len(wrong):,} mistakes have a confidence above 0.9."
)

# %% [markdown]
# Many of these look like the class that the network chose. Whoever labelled them saw the whole
# image, and the network saw only these squares.
#
# ## What becomes of `others`?

# %%
shares = pd.crosstab(table.label, table.predicted, normalize="index")
notebook.show(shares.map("{:.0%}".format).rename_axis("True class, and what it was called"))

# %% [markdown]
# `others` is the rarest class, and it is defined by what it is not, so there is no one look to
# learn.
#
# ## Can the probabilities be trusted?

# %% mystnb={"image": {"alt": "Accuracy against confidence for the two branches and the dual network, beside the diagonal of perfect calibration."}}
found = {
    m: scores.predictions("four-class", "by-nucleus", m)[0]
    for m in ("dual", "global-mc", "local-mc")
}
charts.reliability(found)
notebook.show(tables.ours("four-class", list(found), "calibration error"))

# %% [markdown]
# The chart is by nucleus, and a point below its diagonal is overconfidence. The calibration error
# is the mean distance from the diagonal, over 15 bins weighted by their nuclei.
#
# ## Does multi-crop tolerate a misplaced centre?
#
# That is the paper's argument for the module. We moved each held-out centre by up to 6 px, about
# a nucleus's radius. If the argument holds, the branches with the module lose less.

# %% mystnb={"image": {"alt": "Weighted F1 falling as the centre is moved from 0 to 6 pixels, for each network."}}
models = ["dual", "global-mc", "local-mc", "global", "local"]
_, ax = plt.subplots(figsize=(6.5, 3.8))
charts.trends(ax, {model: scores.shifted("by-nucleus", model) for model in models})
ax.set(title="The cost of a misplaced centre", xlabel="shift (px)", ylabel="change in weighted F1")
plt.show()

# %%
columns = {}
for split in tables.SPLITS:
    lost = {model: scores.shifted(split, model)[6] for model in models}
    lost |= {f"{v}-mc − {v}": lost[f"{v}-mc"] - lost[v] for v in ("global", "local")}
    columns[tables.heading(split)] = lost
notebook.show(pd.DataFrame(columns).map(str).rename_axis("Change in weighted F1 at 6 px"))

# %% [markdown]
# The last two rows test the argument, which needs them to be above zero. **Both are below it**,
# under both splits: with our layer widths, the module makes each branch more sensitive to a
# misplaced centre. Some loss is unavoidable: 6 px away, another nucleus may be the nearer one.
