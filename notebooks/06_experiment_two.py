# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Experiment two: three classes
#
# Can a small network match a large pretrained one? The paper drops the class `others`, trains on
# 17,004 nuclei and tests on 3,401. Both of our splits have exactly these sizes. Intervals are as
# in [experiment one](05_experiment_one.ipynb).

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/06_experiment_two.ipynb)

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
import pandas as pd

from dvcnn_lib.report import charts, scores, tables
from dvcnn_lib.report.paper import NOT_IN_COPY

experiment = "three-class"

# %% [markdown]
# ## Table 3: with and without multi-crop

# %%
networks = ["local", "local-mc", "global", "global-mc", "dual"]
for metric in "accuracy", "weighted F1", "AUC":
    notebook.show(tables.beside_paper(experiment, networks, metric))

pairs = [("local-mc", "local"), ("global-mc", "global"), ("global-mc", "local-mc")]
pairs += [("dual", "local-mc"), ("dual", "global-mc")]
notebook.show(tables.differences(experiment, pairs, "accuracy"))

# %% [markdown]
# The module's only clear gain is in the global branch, by nucleus. `dual` beats the local branch
# under both splits, and the global one by image only.
#
# ## Table 4: against pretrained networks
#
# Our VGG-16 {cite}`simonyan2015` starts from ImageNet, takes the 36 px patch, and is fine-tuned
# on a **short schedule** of six epochs. It has a new softmax layer in place of its three dense
# layers, so it is far smaller than the original. We do not run AlexNet or GoogLeNet.

# %%
table = tables.beside_paper(experiment, ["vgg16", "dual"], "accuracy")
sizes = (scores.parameters(experiment, model) for model in table.index)
table["Parameters"] = [f"{size:,}" if size else scores.NOT_RUN for size in sizes]
absent = pd.DataFrame(scores.NOT_RUN, ["AlexNet", "GoogLeNet"], table.columns)
notebook.show(pd.concat([absent.assign(Paper=NOT_IN_COPY), table]).rename_axis("accuracy"))
notebook.show(tables.differences(experiment, [("dual", "vgg16")], "accuracy"))

# %% [markdown]
# `dual` scores a little above our VGG-16 under both splits, and by image the interval allows
# either order. A longer schedule or a larger input might raise VGG-16.
#
# ## Where does `dual` go wrong, and how does it learn?

# %% mystnb={"image": {"alt": "Confusion matrix and ROC curves of the dual network on three classes."}}
charts.confusion_and_roc(experiment, "dual", tables.SPLITS)

# %% mystnb={"image": {"alt": "Training loss and accuracy of the three stages on three classes."}}
for record in scores.full_records(experiment, "by-nucleus", "dual")[:1]:
    charts.learning_curves(record, "Learning curves by nucleus: one line per stage")

# %% [markdown]
# By image, the test set is only 17 images, so its intervals are wide. Since
# 3,401 is one sixth of the nuclei, the paper probably split by nucleus, but it does not say.

# %% tags=["remove-input"]
notebook.show_this_run(experiment)
