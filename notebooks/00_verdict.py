# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do dual-view CNNs classify nuclei as their paper says?
#
# This book reproduces *Nuclei Classification Using Dual View CNNs with Multi-crop Module in
# Histology Images* {cite}`dvcnn2018` on its real data, and then goes past it. Every score on
# every page is computed from committed predictions when the page is run.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/00_verdict.ipynb)

# %% tags=["remove-cell", "remove-output", "nbval-ignore-output"]
# Set-up. In Colab this installs the project.
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("dvcnn_lib"):
    project = "dvcnn[pretrained] @ git+https://github.com/YOUR_ACCOUNT/dvcnn"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", project], check=True)

from dvcnn_lib.report import notebook

notebook.set_up(needs_data=False)

# %% [markdown]
# ## The verdict
#
# We come within 0.01 of the paper's scores when the folds divide nuclei, and fall short of its
# four-class scores when they divide whole images. It does not say which it did, so we judge both.
# **The layer widths are our guess**, as are [several other things](../book/assumptions.md).

# %% tags=["remove-input"]
from dvcnn_lib.report import tables, verdict

notebook.show(verdict.table())

# %% [markdown]
# Brackets hold a 95% interval from resampling images. A comparison shows its smallest difference,
# and is *provisional* if it rests on fewer than three seeds. Unless a cell names its seeds it has
# one, and its interval covers the test sample only. [The rule](../book/method.md#the-verdict-rule)
# was fixed before any of these runs had a result.
#
# The verdict on fusing is the weakest: `dual` starts from the best seed of its global branch, and
# [against that seed alone](05_experiment_one.ipynb) it has no clear gain.

# %% tags=["remove-input"]
notebook.show_own_verdict()

# %% [markdown]
# ## Beyond the paper
#
# Our own network, `context`, sees a few hundred pixels and finds the nuclei itself. It is the
# default for [your own images](09_your_images.ipynb), and needs no GPU.

# %% tags=["remove-input"]
notebook.show(tables.headline())

# %% [markdown]
# The further right, the less the test nuclei have in common with the training nuclei:
# [the split matters](07_split.ipynb).
#
# ## Where to go
#
# | To | Read |
# |---|---|
# | Learn the method | [The data](01_data.ipynb), and on from there |
# | Run it all again | [Reproducing the book](../book/reproducing.md) |
# | Classify nuclei in your images or slides | [Your own images](09_your_images.ipynb), [A whole slide](11_slide.ipynb) |
# | Know how far to trust the models | [Model cards](12_model_cards.ipynb) |
