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
# - They learnt from CRCHistoPhenotypes ([Sirinukunwattana et al.
#   2016](https://doi.org/10.1109/TMI.2016.2525803)), which is from one hospital and is itself for
#   research only.
# - **No split is by patient.** Held-out images may share a patient or a slide with training images,
#   so even the by-block score may be optimistic.
# - The by-image and by-block scores are of the same recipe trained on half of the images. The
#   scores on CoNSeP ([Graham et al. 2019](https://doi.org/10.1016/j.media.2019.101563)) are of the
#   shipped weights, on three classes. Brackets are 95% intervals.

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

# %% [markdown]
# ## `context`
#
# This is the default. It finds nuclei, or classifies given ones. It finds what the training set's
# labellers marked, which is far fewer nuclei than CoNSeP's did: see the recall below. Compare its
# counts with each other, and not with another tool's.

# %% tags=["remove-input"]
from dvcnn_lib.detection import cards

notebook.show(cards.card("context"))

# %% [markdown]
# ## `dual`
#
# This is the paper's network. It needs given centres.

# %% tags=["remove-input"]
notebook.show(cards.card("dual"))
