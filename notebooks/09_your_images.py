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

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/09_your_images.ipynb)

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
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from PIL import Image

import dvcnn_lib as dvcnn
from dvcnn_lib.report import pictures

data = notebook.load_data()
scratch = tempfile.TemporaryDirectory()
work = Path(scratch.name)  # for your files, put your own folder here

names = ["img14", "img25", "img41", "img42", "img68"]
(work / "images").mkdir()
for name in names:
    Image.fromarray(data.images[name]).save(work / "images" / f"{name}.png")
labels = data.nuclei[data.nuclei.image.isin(names)].rename(columns={"label": "class"})
labels.to_csv(work / "labels.csv", index=False)
print(list(labels.columns))

# %% [markdown]
# ## Classify nuclei that you have found
#
# ```bash
# dvcnn predict images --points labels.csv --mpp 0.55 --out classes.csv
# ```
#
# `mpp` is the µm per pixel: about 0.5 for a 20x scan and 0.25 for 40x. These PNG files do not say
# theirs, and dvcnn never guesses it.

# %% tags=["nbval-ignore-output"]
classified = dvcnn.predict(work / "images", work / "labels.csv", mpp=0.55)
notebook.show(classified.drop(columns=["x", "y"]).head(3).round(2).set_index("image"))

assert len(classified) == len(labels)

# %% [markdown]
# The rows keep their order, and your `class` column comes back as `input_class`.
#
# ## Or let it find them

# %% mystnb={"image": {"alt": "One image twice: with the given centres classified, and with the nuclei that the model found."}} tags=["nbval-ignore-output"]
found = dvcnn.predict(work / "images" / "img41.png", mpp=0.55)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 5.4))
given = classified[classified.image == "img41"]
pictures.tissue(left, data.images["img41"], given, "class", f"{len(given)} given")
pictures.tissue(right, data.images["img41"], found, "class", f"{len(found)} found")
pictures.finish("Predicted classes", data.synthetic)

# %% [markdown]
# ## Take them to QuPath
#
# ```bash
# dvcnn predict images/img41.png --mpp 0.55 --out img41.geojson
# ```
#
# Open the image in QuPath and drag the file onto it. Each nucleus becomes a detection with its
# class, and with its probabilities as measurements.

# %% tags=["nbval-ignore-output"]
summary = dvcnn.predict(work / "images" / "img41.png", mpp=0.55, out=work / "img41.geojson")
notebook.show(summary.set_index("image").filter(regex="^n_"))

assert summary.nuclei.item() == len(found)

# %% [markdown]
# ## Score them against your labels
#
# ```bash
# dvcnn evaluate classes.csv labels.csv
# ```

# %% tags=["nbval-ignore-output"]
print(dvcnn.evaluate(classified, work / "labels.csv"))

# %% [markdown]
# ## Train on your own classes
#
# ```bash
# dvcnn train images --points labels.csv --mpp 0.55 --out my-model
# dvcnn predict new-images --mpp 0.55 --model my-model --out new.csv
# ```
#
# Any class names will do, and not every nucleus needs one. Here we ask a new question of the same
# images. **This run is shortened** to 4 epochs; leave `epochs` out for real work.

# %% tags=["remove-output", "nbval-ignore-output"]
mine = labels.assign(
    **{"class": labels["class"].eq("epithelial").map({True: "gland", False: "stroma"})}
)
held_out = dvcnn.train(work / "images", mine, mpp=0.55, out=work / "my-model", epochs=4)

# %% tags=["nbval-ignore-output"]
print("Shortened run, on the held-out image:", held_out)

again = dvcnn.predict(work / "images" / "img41.png", mpp=0.55, model=work / "my-model")
assert list(again.columns[-2:]) == ["p_gland", "p_stroma"]
scratch.cleanup()

# %% [markdown]
# ## How well do the shipped models do elsewhere?
#
# CoNSeP {cite}`graham2019` is another colon cohort, labelled by its makers. No shipped model was
# trained on it or chosen by it. We use its 27 training images at 20x. Its class `stromal` stands
# for our `fibroblast` and `others`, whose probabilities we add.

# %%
from dvcnn_lib.report import cards

rows = {}
for model in "dual", "context":
    own = cards.consep(model)["unchanged"]
    rows[model] = {key: str(score) for key, score in own.items()}
notebook.show(pd.DataFrame(rows).rename_axis("CoNSeP, at the given centres"))

# %% [markdown]
# CoNSeP comes from the same hospital as the training data, and may share patients with it. On
# another organ, expect the shipped models to fail, and train on your own labels.
