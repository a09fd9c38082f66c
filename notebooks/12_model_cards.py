# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Model cards
#
# Two models ship with the package. Both are for **research use only**, and are not for diagnosis.
#
# - They are for H&E sections of colorectal adenocarcinoma, and are unreliable on other tissue.
# - They learnt from CRCHistoPhenotypes {cite}`sirinukunwattana2016`, which is from one hospital
#   and is itself for research only.
# - **No split is by patient.** Held-out images may share a patient or a slide with training
#   images, so even the by-block score may be optimistic.
# - The by-image and by-block scores are of the same recipe trained on half of the images. The
#   CoNSeP scores are of the shipped weights, on three classes.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/12_model_cards.ipynb)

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

# %% [markdown]
# ## `context`
#
# The default. It finds nuclei, or classifies given ones. It finds what the training set's
# labellers marked, which is far fewer nuclei than CoNSeP's did: see the recall below. Compare its
# counts with each other, and not with another tool's.

# %% tags=["remove-input"]
from dvcnn_lib.report import cards

notebook.show(cards.card("context"))

# %% [markdown]
# ## `dual`
#
# The paper's network. It needs given centres.

# %% tags=["remove-input"]
notebook.show(cards.card("dual"))
