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
# The network must tell four kinds of nucleus apart, in images like those on this page. Pathologists
# stain a thin slice of tissue with haematoxylin, which turns nuclei purple, and eosin, which turns
# most other things pink: H&E for short. The data set CRCHistoPhenotypes has 100 such images of
# colorectal cancer. [Sirinukunwattana et al. (2016)](https://doi.org/10.1109/TMI.2016.2525803)
# marked the centres of the nuclei in them, and gave most of those a class.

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
import pandas as pd
import seaborn as sns

from dvcnn_lib.data import patches
from dvcnn_lib.data.colours import colours
from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.report import pictures

data = notebook.load_data()  # checks every file against its checksum
nuclei = data.nuclei
notebook.show(nuclei.label.value_counts().sort_index().rename("Nuclei").rename_axis("Class"))
notebook.say(f"{len(nuclei):,} nuclei have a class, of {len(data.centres):,} marked centres.")

# %% [markdown]
# These counts equal those in the paper that we reproduce. A place without a label need not be
# background, since it may be one of the centres that have no class.
#
# | Class | What it is | How it tends to look |
# |---|---|---|
# | epithelial | The gut's lining, from which this cancer grows | Large, oval, in rows round a gland |
# | fibroblast | Cells of the connective tissue between glands | Thin spindles |
# | inflammatory | Immune cells | Small, round and dark |
# | others | Whatever fits none of these | Mixed |
#
# ## What does an image look like?
#
# An image is 500 pixels, or about a quarter of a millimetre, across, and nuclei of one class lie
# together in it.

# %% tags=["data"] mystnb={"image": {"alt": "An H&E image with a coloured dot on each labelled nucleus. Dots of one colour lie together."}, "figure": {"caption": "Epithelial nuclei line the glands. Fibroblasts and inflammatory cells fill the tissue between them."}}
own = nuclei[nuclei.image == "img80"]
figure, ax = plt.subplots(figsize=(6, 7.2))
pictures.tissue(ax, data.images["img80"], own, "label", "")
pictures.sign(figure, "Image 80 and its labelled nuclei", data.synthetic)
notebook.show_photo()

# %% [markdown]
# A nucleus's neighbours say much about its class. That is the paper's case for a wider view, and it
# is also why [the split](07_split.ipynb) needs care.
#
# ## What does one nucleus look like?
#
# One nucleus is a purple spot of 10 to 20 pixels, and its look varies about as much within a class
# as between classes.

# %% tags=["data"] mystnb={"image": {"alt": "Four rows of seven small patches, one row for each class of nucleus."}, "figure": {"caption": "Random nuclei of each class, our version of the paper's Fig. 3. The class is that of the nucleus in the middle of the patch. At an image's edge, a patch is filled by mirroring."}}
rows = {}
for name in CLASSES:
    examples = nuclei[nuclei.label == name].sample(7, random_state=0)
    rows[name] = patches.windows(data.images, examples, size=36)
pictures.sign(pictures.gallery(rows), "Patches of 36 pixels", data.synthetic)
plt.show()

# %% [markdown]
# ## Are the images alike?
#
# They are not: each image has its own number of nuclei, and its own mixture of classes.

# %% tags=["data"] mystnb={"image": {"alt": "Stacked bars of the class counts of the 100 images. Totals and mixtures vary widely."}, "figure": {"caption": "Each bar is one image. Neighbouring numbers often have similar mixtures, probably because they were cut from one slide."}}
numbers = nuclei.image.str.removeprefix("img").astype(int).rename("image number")
figure, ax = plt.subplots(figsize=(6, 4.2))
style = {"multiple": "stack", "discrete": True, "linewidth": 0, "alpha": 1}
sns.histplot(x=numbers, hue=nuclei.label, hue_order=CLASSES, palette=colours(CLASSES), **style)
sns.move_legend(ax, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None)
ax.set(ylabel="labelled nuclei")
pictures.sign(figure, "The classes in each image", data.synthetic)
plt.show()

# %% tags=["data"]
counts = pd.crosstab(nuclei.image, nuclei.label)
totals = counts.sum(axis=1)
commonest = counts.max(axis=1) / totals
notebook.say(
    f"An image has from {totals.min()} to {totals.max():,} labelled nuclei. In the median image, "
    f"{commonest.median():.0%} of them are of one class."
)

# %% [markdown]
# So the data set is better thought of as 100 scenes than as thousands of independent nuclei. Every
# interval in this book therefore comes from resampling whole images.
