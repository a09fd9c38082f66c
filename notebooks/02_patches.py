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
# The network never sees a whole image. For each nucleus it gets two patches: a *local* view of 27
# px, which holds little but the nucleus, and a *global* view of 36 px with some surroundings. We
# follow one nucleus through this chapter and the next two. We picked it because it is clearly
# visible, and because the network is much surer of it from the global view.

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
import numpy as np

from dvcnn_lib.data import patches
from dvcnn_lib.report import diagrams, example, pictures

data = notebook.load_data()
((name, x, y, label),) = example.nucleus(data).to_numpy()
notebook.say(f"Our nucleus is in {name}, at x = {x:.0f} and y = {y:.0f}. Its label is `{label}`.")

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "Stained tissue with a coloured dot on each labelled nucleus, and two square frames round one of them."}, "figure": {"caption": "The inner frame is the local view of our nucleus, and the outer frame its global view."}}
figure, ax = plt.subplots(figsize=(6, 4.4))
diagrams.in_tissue(ax, data)
pictures.sign(figure, "Our nucleus in its tissue", data.synthetic)
notebook.show_photo()

# %% [markdown]
# ## How is a patch cut?
#
# A patch is a plain slice of the image, with the pixel under the marked centre in its middle. We
# cut one *window* of 37 px, and take both views from it. Its side is odd, so that turning the
# window later leaves the nucleus where it is.

# %% tags=["data"]
image = data.images[name]
row, column = int(y), int(x)
window = image[row - 18 : row + 19, column - 18 : column + 19]
local = window[5:32, 5:32]
global_ = window[:36, :36]
print(window.shape, local.shape, global_.shape)

# %% tags=["data"] mystnb={"image": {"alt": "The same nucleus twice: in a patch of 27 pixels, and in a slightly larger patch of 36 pixels."}, "figure": {"caption": "The two views at the same scale. The global view adds only four or five pixels on each side."}}
framed = np.pad(local, [(5, 4), (5, 4), (0, 0)], constant_values=255)
figure = pictures.gallery({"": [framed, global_]}, [["local, 27 px", "global, 36 px"]])
pictures.sign(figure, "All that the network sees of our nucleus", data.synthetic)
plt.show()

# %% [markdown]
# The library does the same for all the nuclei at once.

# %% tags=["data"]
windows = patches.windows(data.images, data.nuclei)
local_views, global_views = patches.views(windows, [27, 36])
print(local_views.shape, global_views.shape)

(ours,) = example.nucleus(data).index
assert (local_views[ours] == local).all() and (global_views[ours] == global_).all()

# %% [markdown]
# ## What about nuclei at the edge?
#
# We keep them, since the paper's counts include them, and mirror the image where a patch reaches
# past it.

# %% tags=["data"] mystnb={"image": {"alt": "Six patches whose left part mirrors their right part."}, "figure": {"caption": "Nuclei that lie 8 px from the left edge of their image. The left quarter of each patch is a mirror image."}}
at_the_edge = np.argsort(abs(data.nuclei.x.to_numpy() - 8), kind="stable")[:6]
figure = pictures.gallery({"": global_views[at_the_edge]})
pictures.sign(figure, "Patches that reach past the image", data.synthetic)
plt.show()

# %% tags=["data"]
xy = data.nuclei[["x", "y"]].to_numpy()
to_edge = np.minimum(xy, len(image) - xy).min(axis=1)
print(f"{(to_edge < 18).sum():,} nuclei lie within 18 px of an edge.")

# %% [markdown]
# ## How is the data augmented?
#
# Training turns and mirrors each patch, because tissue has no up or down. Four quarter turns of a
# patch and four of its mirror image are equally real, and need no interpolation.

# %% tags=["data"] mystnb={"image": {"alt": "One nucleus in four quarter turns, and its mirror image in four quarter turns."}, "figure": {"caption": "The eight orientations of our nucleus. It stays in the middle of each."}}
turns = [np.rot90(window, quarter) for quarter in range(4)]
mirrored = [np.rot90(window[:, ::-1], quarter) for quarter in range(4)]
figure = pictures.gallery({"Turned": turns, "Mirrored, then turned": mirrored})
pictures.sign(figure, "Eight orientations", data.synthetic)
plt.show()

assert (patches.augment(np.array([window] * 8), np.arange(8)) == turns + mirrored).all()

# %% [markdown]
# In each *epoch*, which is one pass over the training nuclei, a nucleus appears once, in a random
# one of these. The window is turned before the views are cut, so both views always get the same
# orientation. Next, [the two patches go through the network](03_model.ipynb).
