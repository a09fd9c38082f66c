# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The data
#
# What must the network tell apart? Pathologists stain a thin slice of tissue with haematoxylin,
# which turns nuclei purple, and eosin, which turns most else pink: H&E for short.
# CRCHistoPhenotypes {cite}`sirinukunwattana2016` has 100 such images of colorectal cancer, in
# which its makers marked the centres of the nuclei and gave most of them a class.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/01_data.ipynb)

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
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.data.colours import colours
from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.report import pictures

data = notebook.load_data()  # checks every file against its checksum
nuclei = data.nuclei
notebook.show(nuclei.label.value_counts().sort_index())
notebook.say(f"{len(nuclei):,} nuclei have a class, of {len(data.centres):,} marked centres.")

# %% [markdown]
# These are the paper's counts. A place without a label need not be background: it may be one of
# the centres that have no class.
#
# | Class | What it is | How it tends to look |
# |---|---|---|
# | epithelial | The gut's lining, from which this cancer grows | Large, oval, in rows round a gland |
# | fibroblast | Cells of the connective tissue between glands | Thin spindles |
# | inflammatory | Immune cells | Small, round and dark |
# | others | Whatever fits none of these | Mixed |
#
# ## What does an image look like?

# %% mystnb={"image": {"alt": "Two H&E images with a coloured dot on each labelled nucleus. Dots of one colour lie together."}} tags=["data"]
_, axes = plt.subplots(1, 2, figsize=(9, 5.4))
for ax, name in zip(axes, ["img14", "img41"], strict=True):
    own = nuclei[nuclei.image == name]
    pictures.tissue(ax, data.images[name], own, "label", f"{name}: {len(own)} labelled nuclei")
    print(name, own.label.value_counts().sort_index().to_dict())
pictures.finish("Nuclei of one class lie together", data.synthetic)

# %% [markdown]
# A nucleus's neighbours say much about its class. That is the paper's case for a wider view,
# and it is also why [the split](07_split.ipynb) needs care.
#
# ## What does one nucleus look like?

# %% mystnb={"image": {"alt": "Four rows of ten small patches, one row for each class of nucleus."}} tags=["data"]
examples = {c: nuclei[nuclei.label == c].sample(10, random_state=0) for c in CLASSES}
pictures.gallery({c: patches.windows(data.images, rows, 36) for c, rows in examples.items()})
pictures.finish("Fig. 3. Random nuclei of each class, 36 px across", data.synthetic)

# %% [markdown]
# The class is that of the nucleus in the middle of the patch. Within a row, colour and shape
# vary about as much as they do between rows.
#
# ## Are the images alike?

# %% mystnb={"image": {"alt": "Stacked bars of the class counts of the 100 images. Totals and mixtures vary widely."}} tags=["data"]
counts = pd.crosstab(nuclei.image, nuclei.label).loc[list(data.images)]
ax = counts.plot.bar(stacked=True, width=1, color=colours(CLASSES), figsize=(9, 3.4))
ax.set_xticks(range(9, 100, 10), range(10, 101, 10), rotation=0)
ax.set(xlabel="image number", ylabel="labelled nuclei")
pictures.finish("Each image has its own mixture", data.synthetic)

totals = counts.sum(axis=1)
notebook.say(
    f"An image has from {totals.min()} to {totals.max():,} labelled nuclei, and its commonest class "
    f"makes up {(counts.max(axis=1) / totals).median():.0%} of them at the median."
)

# %% [markdown]
# So the data set is better thought of as 100 scenes than as thousands of independent nuclei.
# Every interval in this book therefore resamples whole images.
