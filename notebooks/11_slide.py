# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A whole slide
#
# How do we get from a slide of billions of pixels to a map of its cells? With the same command:
#
# ```bash
# dvcnn predict slide.svs --out nuclei.parquet --summary summary.csv --overlay map.png
# ```
#
# So that the chapter runs anywhere, it **assembles a small slide** from the data set's images.
# For a real one, set `slide` to its path.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/11_slide.ipynb)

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
from dvcnn_lib.apply.formats.images import open_image
from dvcnn_lib.apply.formats.mosaic import write_slide
from dvcnn_lib.report import pictures

data = notebook.load_data()
scratch = tempfile.TemporaryDirectory()
work = Path(scratch.name)

pieces = [
    (data.images[f"img{41 + n}"], 600 + 500 * (n % 5), 400 + 500 * (n // 5)) for n in range(20)
]
pieces.append((data.images["img14"][:96, -96:], 4200, 2600))  # a crumb of tissue, far from the rest
slide = write_slide(work / "slide.tif", pieces, size=(4800, 3200), mpp=0.55)

(opened,), _ = open_image(slide)
factors = tuple(float(level.factor) for level in opened.levels)
print(f"{opened.size} px at {opened.mpp[0]:.2f} µm per pixel, with levels {factors}")

# %% [markdown]
# The file says its scale, so we need no `mpp`. dvcnn looks at a coarse level to skip the glass,
# and reads the tissue from the level nearest to the model's scale.
#
# ## From file to counts

# %% tags=["remove-stderr", "nbval-ignore-output"]
summary = dvcnn.predict(slide, out=work / "nuclei.parquet", overlay=work / "map.png")
notebook.show(summary.set_index("image").drop(columns="error").astype(str).T)

# %% [markdown]
# Each finished tile goes to disk. Had the run been killed, the same call would have continued
# from there. Densities are per mm² of stained tissue, which leaves out lumens and fat.
#
# ## The class map

# %% mystnb={"image": {"alt": "A thumbnail of the assembled slide, with a block of tissue and a small crumb, covered in dots coloured by class."}}
_, ax = plt.subplots(figsize=(9, 6.8))
ax.imshow(Image.open(work / "map.png"))
ax.axis("off")
pictures.finish("The class map of an assembled slide", data.synthetic)

# %% [markdown]
# ## Was the crumb found?

# %% tags=["nbval-ignore-output"]
nuclei = pd.read_parquet(work / "nuclei.parquet")
crumb = nuclei[nuclei.x > 4000]
print(f"{len(crumb)} of the {len(nuclei):,} nuclei are on the crumb.")

assert len(crumb) > 0
scratch.cleanup()

# %% [markdown]
# For a cohort, pass a folder: the summary has a row for each slide. To stay inside areas drawn in
# QuPath, or to spread the tiles over a cluster, see [the guide](../book/slides.md).
