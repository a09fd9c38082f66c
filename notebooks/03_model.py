# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Building the model
#
# How do two views and five crops become one answer? This chapter builds the paper's network. Its
# figures are drawn from the shapes of the Keras model, whose widths are
# [our guess](../book/assumptions.md).

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/03_model.ipynb)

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

# %% tags=["remove-output", "nbval-ignore-output"]
import inspect

import keras
import numpy as np

from dvcnn_lib.models import dvcnn
from dvcnn_lib.report import diagrams

keras.utils.set_random_seed(0)
local = dvcnn.branch("local-mc", n_classes=4)
global_ = dvcnn.branch("global-mc", n_classes=4)
dual = dvcnn.dual(local, global_)

# %% mystnb={"image": {"alt": "Flowchart of two parallel branches, each with four convolutions, two poolings and a multi-crop module, whose scores are averaged."}}
diagrams.flowchart(dual)

# %% [markdown]
# The branches have the same layers and share no weights. Each trunk ends in a small feature map,
# which the paper calls P.
#
# ## What does the multi-crop module do?
#
# It cuts four overlapping corners from P, each about three quarters of its side. Each corner, and
# P itself, gets a head of its own. The paper hopes that one of the five frames the nucleus well
# even if its centre was marked badly.

# %% mystnb={"image": {"alt": "Five grids with the top-left, top-right, bottom-left, bottom-right and whole region shaded, each feeding a head, and the heads concatenated."}}
diagrams.multi_crop(global_)

# %%
notebook.say(f"```python\n{inspect.getsource(dvcnn.multi_crop)}```")

# %% [markdown]
# The last line is the paper's equation 1. Note the order: in the trunk ReLU comes before the
# normalisation, and in the heads after it. Both are as the paper has them.
#
# ## How large is it?

# %%
for name in "local", "local-mc", "global", "global-mc", "global-uncropped":
    print(f"{name:17}{dvcnn.branch(name, 4).count_params():>9,} parameters")
print(f"{'dual':17}{dual.count_params():>9,} parameters")

# %% [markdown]
# The module more than doubles a branch, so a gain could come from size alone. Our control,
# `global-uncropped`, has the same five heads and shows each the whole of P.
#
# ## How are the branches fused?
#
# We average their probabilities. The fused network adds no weights, so before fine-tuning it is
# exactly the mean of its branches.

# %%
large = np.random.default_rng(0).integers(256, size=(5, 36, 36, 3)).astype("float32")
small = large[:, 5:32, 5:32]
mean = (local.predict_on_batch(small) + global_.predict_on_batch(large)) / 2
print(np.allclose(dual.predict_on_batch([small, large]), mean, atol=1e-6))

# %% [markdown]
# Whatever `dual` gains over that mean is therefore the work of [fine-tuning](04_training.ipynb).
