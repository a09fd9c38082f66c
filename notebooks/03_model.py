# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The model, step by step
#
# Two views and five crops become one answer in four steps: a trunk, the multi-crop module, a
# softmax, and the fusion. This chapter takes [our nucleus](02_patches.ipynb) through each of them
# by hand, with the trained weights of the `dual` network that ships with the book. Those weights
# were trained on all the labelled nuclei, ours among them, so this shows how the network works and
# not how well.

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

notebook.set_up(needs_keras=True)

# %% tags=["data"]
import keras
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from keras import layers

from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.models import dvcnn, export, store
from dvcnn_lib.report import diagrams, example, pictures

data = notebook.load_data()
local_patch, global_patch = example.views(data)

dual = export.rebuild(store.load("dual"))
local_branch = dual.get_layer("local-mc")
global_branch = dual.get_layer("global-mc")

# %% [markdown]
# The ending `-mc` means that a branch has the multi-crop module. The plain branches `local` and
# `global`, which lack it, will serve for comparison.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Flowchart of two parallel branches, each with four convolutions, two poolings and a multi-crop module, whose scores are averaged."}, "figure": {"caption": "Our version of the paper's Fig. 1, in which the depth and the widths are our guess. Each box gives the shape of its output. The branches have the same layers and share no weights."}}
diagrams.flowchart(dual)
plt.show()

# %% [markdown]
# ## What does the trunk do?
#
# The trunk turns a patch into a small feature map, which the paper calls $P$. The paper fixes the
# order of its layers: a 3 × 3 convolution, ReLU and batch normalisation, with max pooling between.
# The number of layers and their widths are [our guess](../book/assumptions.md). Here is the global
# branch's trunk in plain Keras, with the trained weights copied in.

# %%
patch = keras.Input((36, 36, 3))
x = layers.Rescaling(1 / 128, offset=-1)(patch)
for i, width in enumerate([32, 32, 64, 64], start=1):
    x = layers.Conv2D(width, 3, padding="same", activation="relu", name=f"conv{i}")(x)
    x = layers.BatchNormalization(name=f"norm{i}")(x)
    if i % 2 == 0:
        x = layers.MaxPooling2D(2)(x)
trunk = keras.Model(patch, x)

for layer in trunk.layers:
    if layer.weights:
        layer.set_weights(global_branch.get_layer(layer.name).get_weights())

P = trunk.predict_on_batch(global_patch)[0]
print("P:", P.shape)

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "The global patch, and five grey maps of nine by nine cells that are bright in different places."}, "figure": {"caption": "The global patch, and the five of the 64 channels of $P$ that vary most over it. A bright cell is a strong response to the 4 × 4 pixels beneath it and to their surroundings."}}
channels = np.argsort(-P.std(axis=(0, 1)))[:5]
maps = [P[..., channel] for channel in channels]
captions = ["patch", *(f"no. {channel}" for channel in channels)]
figure = pictures.gallery({"": [global_patch[0], *maps]}, [captions])
pictures.sign(figure, "Channels of the map P", data.synthetic)
plt.show()

# %% [markdown]
# ## What does the multi-crop module do?
#
# It cuts four overlapping corners from $P$, and gives each corner, and $P$ itself, a small *head*
# of its own. A corner is about three quarters of the side, which makes 7 of the 9 cells. The paper
# hopes that one of the five frames the nucleus well even if its centre was marked badly.

# %%
crop = round(0.75 * len(P))
crops = {
    "TL": P[:crop, :crop],
    "TR": P[:crop, -crop:],
    "BL": P[-crop:, :crop],
    "BR": P[-crop:, -crop:],
    "P": P,
}
for name, region in crops.items():
    print(f"{name:>2}: {region.shape}")

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "Five grey maps: the top-left, top-right, bottom-left and bottom-right corners of one channel, and the whole of it."}, "figure": {"caption": "The five crops of one channel of $P$, our version of the paper's Fig. 2: top left, top right, bottom left, bottom right, and the whole. The same pattern lies at a different place in each."}}
shown = [region[..., channels[1]] for region in crops.values()]
figure = pictures.gallery({"": shown}, [list(crops)])
for ax in figure.axes:
    ax.images[0].set_clim(maps[1].min(), maps[1].max())
pictures.sign(figure, "Five crops", data.synthetic)
plt.show()

# %% [markdown]
# A head is one convolution, batch normalisation and ReLU, in that order, and then the mean over all
# cells. So each crop becomes a vector $F$ of 64 numbers, whatever its size. The paper's equation 1
# joins the five end to end:
#
# $$
# \begin{aligned} Z = {} & F_{TL} \oplus F_{TR} \oplus F_{BL} \cr & \oplus F_{BR} \oplus F_{P}
# \end{aligned} \tag{1}
# $$

# %%
F = {}
for name, region in crops.items():
    x = global_branch.get_layer(f"conv_{name}")(region[None])
    x = global_branch.get_layer(f"norm_{name}")(x)
    x = keras.ops.convert_to_numpy(x)
    x = np.maximum(x, 0)  # ReLU
    F[name] = x.mean(axis=(0, 1, 2))

Z = np.concatenate(list(F.values()))  # equation 1
print("Z:", Z.shape)

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "A heat map of five rows of 64 features, in which different features are dark in each row."}, "figure": {"caption": "All that the global branch keeps of our nucleus. Each row is the feature $F$ of one head, and $Z$ is the five rows end to end."}}
import seaborn as sns

figure, ax = plt.subplots(figsize=(6, 3))
sns.heatmap(pd.DataFrame(F).T, cmap="Greys", xticklabels=16, cbar_kws={"label": "value"})
ax.set(xlabel="feature", ylabel="head")
ax.tick_params(rotation=0)
pictures.sign(figure, "The five heads' features", data.synthetic)
plt.show()

# %% [markdown]
# ## How does Z become probabilities?
#
# One dense layer turns $Z$ into a number $\tilde z_j$ for each of the $N = 4$ classes, and the
# softmax of equation 2 makes those positive with a sum of 1:
#
# $$
# \sigma(\tilde z)_j = \frac{e^{\tilde z_j}}{\sum_{k=1}^{N} e^{\tilde z_k}} \tag{2}
# $$

# %%
weights, bias = global_branch.get_layer("scores").get_weights()
z = Z @ weights + bias
global_scores = np.exp(z) / np.exp(z).sum()  # equation 2

assert np.allclose(global_scores, global_branch.predict_on_batch(global_patch), atol=1e-4)

# %% [markdown]
# The assertion shows that our steps by hand are what the library's branch computes.
#
# ## How are the branches fused?
#
# We take the mean of their probabilities. The local branch goes through the same steps on its 27
# px, where $P$ has 6 × 6 cells and a corner has 4 × 4.

# %%
local_scores = local_branch.predict_on_batch(local_patch)[0]
fused = (local_scores + global_scores) / 2

assert np.allclose(fused, dual.predict_on_batch([local_patch, global_patch]), atol=1e-4)

# %% tags=["data", "hide-input"] mystnb={"image": {"alt": "Three groups of four bars: the class probabilities from the local branch, the global branch and their mean."}, "figure": {"caption": "The local branch hesitates, and the global one, which sees more of the tissue, is surer. The fused answer is their mean."}}
answers = {"local-mc": local_scores, "global-mc": global_scores, "dual": fused}
figure, axes = plt.subplots(3, figsize=(6, 5.6), sharex=True)
for ax, (name, probabilities) in zip(axes, answers.items(), strict=True):
    diagrams.class_bars(ax, probabilities, name)
pictures.sign(figure, "From two answers to one", data.synthetic)
plt.show()

# %% tags=["data", "remove-input"]
label = example.nucleus(data).label.item()
notebook.say(
    f"The network answers `{CLASSES[fused.argmax()]}`, with a probability of {fused.max():.2f}. "
    f"The label is `{label}`."
)

# %% [markdown]
# The front page's probabilities differ slightly, because it runs the same network in its [quicker
# 8-bit form](../book/speed.md#what-8-bit-integers-cost).
#
# ## How large is the network?
#
# It is small, with about half a million parameters, and more than half of those are in the heads.

# %%
sizes = {name: dvcnn.branch(name, n_classes=4).count_params() for name in dvcnn.BRANCHES}
sizes["dual"] = dual.count_params()
notebook.show(pd.Series(sizes, name="Parameters").map("{:,}".format).rename_axis("Network"))

# %% [markdown]
# The module more than doubles a branch, so a gain could come from size alone. Our control,
# `global-uncropped`, has the same five heads and shows each the whole of $P$.
#
# Fusing adds no weights, so a new `dual` is exactly the mean of its branches. Whatever it gains
# over that mean is the work of [training them together](04_training.ipynb).
