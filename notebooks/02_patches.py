# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Patches and augmentation
#
# What does the network get to see? The paper gives it two squares round each nucleus: a *local*
# view of 27 px, about the nucleus itself, and a *global* view of 36 px with some surroundings.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/02_patches.ipynb)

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
import numpy as np

from dvcnn_lib.data import patches
from dvcnn_lib.report import pictures

data = notebook.load_data()
windows = patches.windows(data.images, data.nuclei)
local, global_ = patches.views(windows, [27, 36])
print(windows.shape, local.shape, global_.shape)

# %% [markdown]
# We cut one window of 37 px per nucleus, and take both views from its middle. The side is odd so
# that turning the window leaves the nucleus where it is.

# %% mystnb={"image": {"alt": "Eight nuclei, each as a 36 pixel patch above its 27 pixel patch."}} tags=["data"]
chosen = np.random.default_rng(1).choice(len(windows), 8)
framed = np.pad(local[chosen], [(0, 0), (5, 4), (5, 4), (0, 0)], constant_values=255)
pictures.gallery({"global, 36 px": global_[chosen], "local, 27 px": framed})
pictures.finish("Two views of the same centre", data.synthetic)

assert (local[:, 13, 13] == global_[:, 18, 18]).all()

# %% [markdown]
# The global view adds only four or five pixels on each side.
#
# ## What about nuclei at the edge?
#
# The paper's counts include them, so we keep them all, and mirror the image at its edges.

# %% mystnb={"image": {"alt": "Eight patches whose left part mirrors their right part."}} tags=["data"]
xy = data.nuclei[["x", "y"]].to_numpy()
side = len(data.images["img1"])
near_edge = np.minimum(xy, side - xy).min(axis=1) < 18
print(f"{near_edge.sum():,} nuclei lie within 18 px of an edge.")

pictures.gallery({"left edge": global_[np.argsort(abs(xy[:, 0] - 8), kind="stable")[:8]]})
pictures.finish("Patches that reach past the image", data.synthetic)

# %% [markdown]
# ## How is the data augmented?
#
# Tissue has no up or down. Four quarter turns of a patch and four of its mirror image are
# equally real, and need no interpolation.

# %% mystnb={"image": {"alt": "One nucleus in eight orientations, in both views."}} tags=["data"]
turned = patches.augment(windows[[chosen[0]] * 8], np.arange(8))
small, large = patches.views(turned, [27, 36])
pictures.gallery({"global": large, "local": small})
pictures.finish("The eight orientations of one nucleus", data.synthetic)

assert (large[:, 5:32, 5:32] == small).all()

# %% [markdown]
# In each epoch a nucleus appears once, in a random orientation. The assertion shows that both
# views get the same one: the local view is always the middle of the global view.
