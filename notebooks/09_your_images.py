# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own images
#
# You have H&E images, perhaps with nucleus positions from another tool, and no GPU. This chapter
# classifies nuclei, takes them to the slide viewer QuPath, scores them, and trains on new labels.
# Each function is also a command, which [the guide](../book/using.md) explains. Other pages list
# [every option](../book/commands.md) and [file format](../book/formats.md).
#
# A few of the data set's images play the part of yours. The shipped models have trained on them,
# so **the scores in the demonstration are no test**.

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

# %% [markdown]
# To follow with your own files, fill in the next cell. They are only read. What the chapter makes
# from them goes into a folder called `dvcnn-results`.
#
# `mpp` is the size of a pixel in µm, which is about 0.5 for a 20x scan and 0.25 for 40x. Plain
# image files seldom state it, and dvcnn never guesses it.

# %%
my_images = None  # a folder of PNG, JPEG or TIFF images, such as "scans"
my_labels = None  # a table with the columns image, x, y and class, such as "labels.csv"
mpp = 0.55

# %% tags=["data"]
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

import dvcnn_lib as dvcnn
from dvcnn_lib.report import pictures

scratch = tempfile.TemporaryDirectory()
if my_images:
    images, results = Path(my_images), Path("dvcnn-results")
    labels = pd.read_csv(my_labels, dtype={"image": str})
else:
    images, results = Path(scratch.name, "images"), Path(scratch.name, "results")
    data = notebook.load_data()
    names = ["img41", "img14", "img25", "img42", "img68"]
    images.mkdir()
    for name in names:
        Image.fromarray(data.images[name]).save(images / f"{name}.png")
    by_image = data.nuclei.set_index("image")
    labels = by_image.loc[names].reset_index().rename(columns={"label": "class"})
print(list(labels.columns))

# %% [markdown]
# ## Classify nuclei that you have found
#
# ```bash
# dvcnn predict images --points labels.csv --mpp 0.55 --out classes.csv
# ```

# %% tags=["remove-stderr", "nbval-ignore-output"]
classified = dvcnn.predict(images, labels, mpp=mpp)
notebook.show(
    classified.drop(columns=["x", "y", "mpp", "model"])
    .sample(3, random_state=0)
    .round(2)
    .set_index("image")
)

# %% [markdown]
# The result has a row for each nucleus, in your order. `class` is the model's answer, and your own
# column of that name comes back as `input_class`. Every row also says which `model` made it, and at
# what `mpp`. In place of a table, you can give the label images of StarDist, Cellpose or InstanSeg.
#
# ## Let the model find the nuclei
#
# Without points, the same function finds the nuclei and outlines them. We try that on the first
# image, and ask for an overlay. Look at one before you trust any count.
#
# ```bash
# dvcnn predict images/img41.png --mpp 0.55 --out img41.csv --overlay img41-overlay.png
# ```

# %% tags=["nbval-ignore-output"]
first = classified.image.iloc[0]
suffixes = {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff"}
example = next(f for f in images.rglob("*") if f.stem == first and f.suffix.lower() in suffixes)
found = dvcnn.predict(example, mpp=mpp, overlay=results / "overlay.png")
sizes = found.groupby("class").area_um2.agg(nuclei="size", median_area_um2="median")
notebook.show(sizes.round().astype(int))

assert my_images or 8 < found.area_um2.median() < 80

# %% tags=["hide-input", "nbval-ignore-output"] mystnb={"image": {"alt": "An image in which each nucleus is outlined in the colour of its class, above a scale bar and a legend."}, "figure": {"caption": "The overlay. Check that each outline holds one nucleus, that few are missed, and that the colours agree with what you see."}}
figure, axes = plt.subplots(figsize=(6, 7.4), layout="compressed")
axes.imshow(Image.open(results / "overlay.png"))
axes.set_axis_off()
if not my_images:
    pictures.sign(figure, "Found nuclei", data.synthetic)
notebook.show_photo()

# %% [markdown]
# ## Take them to QuPath
#
# ```bash
# dvcnn predict images/img41.png --mpp 0.55 --out img41.geojson
# ```
#
# Open the image in QuPath and drag the file onto it. Each nucleus becomes a detection with its
# outline and class, and with its area and probabilities as measurements. When the nuclei go to a
# file, the function returns their counts.

# %% tags=["nbval-ignore-output"]
summary = dvcnn.predict(example, mpp=mpp, out=results / f"{first}.geojson")
notebook.show(summary.set_index("image").filter(regex="^n_"))

assert summary.nuclei.item() == len(found)

# %% [markdown]
# ## Score them against your labels
#
# ```bash
# dvcnn evaluate classes.csv labels.csv
# ```
#
# The scores come first, over the *pairs* of a predicted and a labelled nucleus. A class's *count
# bias* is the share by which its total is too high, and its *count correlation* compares the counts
# image by image. In the table below the scores, a row is a true class and a column is a predicted
# one. If your classes have other names than the model's, relate them with `merge`.

# %% tags=["nbval-ignore-output"]
merge = {}  # such as {"tumour": ["epithelial"], "stroma": ["fibroblast", "others"]}
try:
    print(dvcnn.evaluate(classified, labels, merge=merge))
except dvcnn.InputError as advice:
    if not my_images:
        raise
    print(advice)

# %% [markdown]
# ## Train on your own classes
#
# ```bash
# dvcnn train images --points labels.csv --mpp 0.55 --out my-model
# dvcnn predict new-images --mpp 0.55 --model my-model --out new.csv
# ```
#
# Any class names will do, and not every nucleus needs one. The demonstration asks a new question of
# the same images: is a nucleus part of a gland, or of the stroma between the glands? **This run is
# shortened** to 4 epochs, so leave `epochs` out for real work.

# %% tags=["remove-output", "nbval-ignore-output"]
if not my_images:
    labels["class"] = np.where(labels["class"].isin(["epithelial", "gland"]), "gland", "stroma")
held_out = dvcnn.train(images, labels, mpp=mpp, out=results / "my-model", epochs=4)

# %% tags=["nbval-ignore-output"]
print("Shortened run, on the images that were held out:")
print(held_out)

# %% [markdown]
# The new model is used like a shipped one, and gives a probability for each of the new classes.

# %% tags=["nbval-ignore-output"]
again = dvcnn.predict(example, mpp=mpp, model=results / "my-model")
notebook.show(
    again.drop(columns=["x", "y", "mpp", "model"])
    .sample(3, random_state=0)
    .round(2)
    .set_index("image")
)

assert my_images or list(again.filter(regex="^p_")) == ["p_gland", "p_stroma"]

# %% [markdown]
# ## Before you trust the numbers
#
# The [model cards](12_model_cards.ipynb) give each shipped model's scores on images that it never
# saw, and name the tissues on which its classes were tested. For any other tissue or stain, look at
# overlays, label a few images and score them as above. If the scores are poor, train on those labels.
