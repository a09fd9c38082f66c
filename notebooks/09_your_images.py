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
# classifies nuclei, takes them to QuPath, scores them, and trains on new labels. Each function is
# also a command, and [the guide](../book/using.md) lists every option and file format.
#
# A few of the data set's images play the part of yours. The shipped models have trained on them,
# so **the scores in the demonstration are no test**. The real test is at the end of the page.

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

# %% tags=["nbval-ignore-output"]
classified = dvcnn.predict(images, labels, mpp=mpp)
notebook.show(
    classified.drop(columns=["x", "y"]).sample(3, random_state=0).round(2).set_index("image")
)

# %% [markdown]
# The result has a row for each nucleus, in your order. `class` is the model's answer, and your own
# column of that name comes back as `input_class`.
#
# ## Let the model find the nuclei
#
# Without points, the same function finds the nuclei first. We try that on the first image.

# %% tags=["nbval-ignore-output"]
first = classified.image.iloc[0]
suffixes = {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff"}
example = next(f for f in images.rglob("*") if f.stem == first and f.suffix.lower() in suffixes)
found = dvcnn.predict(example, mpp=mpp)
given = classified[classified.image == first]

# %% tags=["hide-input", "nbval-ignore-output"] mystnb={"image": {"alt": "One image twice: with the given centres classified, and with the nuclei that the model found."}, "figure": {"caption": "The colour of a dot is the predicted class. The model finds most of the given nuclei, and many that have no label."}}
pixels = np.asarray(Image.open(example).convert("RGB"))
figure, (left, right) = plt.subplots(1, 2, figsize=(6, 5.4), layout="compressed")
pictures.tissue(left, pixels, given, "class", f"{len(given)} given")
pictures.tissue(right, pixels, found, "class", f"{len(found)} found")
if not my_images:
    pictures.sign(figure, "Predicted classes", data.synthetic)
notebook.show_photo()

# %% [markdown]
# ## Take them to QuPath
#
# ```bash
# dvcnn predict images/img41.png --mpp 0.55 --out img41.geojson
# ```
#
# Open the image in QuPath and drag the file onto it. Each nucleus becomes a detection with its
# class, and with its probabilities as measurements. When the nuclei go to a file, the function
# returns their counts.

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
# The scores come first. In the table below them, a row is a true class and a column is a predicted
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
print("Shortened run, on the images that were held out:", held_out)

# %% [markdown]
# The new model is used like a shipped one, and gives a probability for each of the new classes.

# %% tags=["nbval-ignore-output"]
again = dvcnn.predict(example, mpp=mpp, model=results / "my-model")
notebook.show(again.drop(columns=["x", "y"]).sample(3, random_state=0).round(2).set_index("image"))

assert my_images or list(again.columns[-2:]) == ["p_gland", "p_stroma"]

# %% [markdown]
# ## How well do the shipped models do elsewhere?
#
# On another colon cohort, both classify about four nuclei in five rightly. The default model
# `context` scores higher than the paper's `dual`, but with so few images that may be chance.
#
# The cohort is CoNSeP ([Graham et al. 2019](https://doi.org/10.1016/j.media.2019.101563)), of which
# we use the 27 training images at 20x. No shipped model was trained on it or chosen by it. Its
# class `stromal` stands for our `fibroblast` and `others`, whose probabilities we add.

# %% tags=["hide-input"]
from dvcnn_lib.report import runs

dual = runs.measured("all", "dual", "consep")["unchanged"]
context = runs.measured("all", "context", "consep")["unchanged"]
scores = {"dual": str(dual), "context": str(context), "context − dual": str(context - dual)}
notebook.show(pd.Series(scores, name="Weighted F1 at the given centres").rename_axis("CoNSeP"))

gain = (context - dual).numbers()
assert gain["low"] < 0 < gain["value"]

# %% [markdown]
# CoNSeP comes from the same hospital as the training data, and may share patients with it. On
# another organ, expect the shipped models to fail, and train on your own labels.
