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
# A slide has billions of pixels, and most of them show empty glass. The command that handles a small
# image also turns a slide into a table of its nuclei, their counts and a map.
#
# ```bash
# dvcnn predict slide.svs --out nuclei.parquet --summary summary.csv --overlay map.png
# ```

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

# %% [markdown]
# So that the chapter runs anywhere, it **assembles a small slide** from the data set's images. To
# use a real one, give its path in the next cell. The slide is only read, and the results stay in a
# folder that is named after it, such as `scan-results`.

# %%
slide = None  # such as "scan.svs"
mpp = None  # µm per pixel, which is needed only if the file does not state it

# %% tags=["data"]
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image, ImageFilter

import dvcnn_lib as dvcnn
from dvcnn_lib.apply.formats.mosaic import write_slide
from dvcnn_lib.report import pictures

data = notebook.load_data()
if slide:
    path, results = Path(slide), Path(f"{Path(slide).stem}-results")
else:
    scratch = tempfile.TemporaryDirectory()
    path, results = Path(scratch.name, "slide.tif"), Path(scratch.name)
    pieces = []
    for number in range(20):
        row, column = divmod(number, 5)
        pieces.append((data.images[f"img{41 + number}"], 600 + 500 * column, 400 + 500 * row))
    crumb = data.images["img14"][:96, -96:]  # a speck of tissue, far from the rest
    write_slide(path, [*pieces, (crumb, 4200, 2600)], size=(4800, 3200), mpp=0.55)

# %% [markdown]
# A slide's file states its scale, and stores the picture at several resolutions, which are called
# *levels*. The assembled one has levels at 1, 1/4 and 1/16 of its full size. dvcnn looks at a
# coarse level to skip the glass. It reads the tissue from the coarsest level that is at least as
# fine as the model's scale, or from the finest if none is.
#
# ## From file to counts

# %% tags=["remove-stderr", "nbval-ignore-output"]
summary = dvcnn.predict(path, mpp=mpp, out=results / "nuclei.parquet", overlay=results / "map.png")
notebook.show(summary.set_index("image").drop(columns=["warning", "error"]).astype(str).T)

# %% [markdown]
# The densities are per mm² of usable tissue, which leaves out fat and the empty middles of glands.
# The slide is analysed in tiles, and each finished tile goes to disk. Had the run been killed, the
# same call would have continued from there.
#
# ## The class map

# %% tags=["hide-input", "nbval-ignore-output"] mystnb={"image": {"alt": "A thumbnail of the assembled slide, with a block of tissue and a small crumb, covered in dots coloured by class."}, "figure": {"caption": "Each nucleus is a dot in the colour of its class. The glands stand out as orange rings and bands, and a small piece of tissue, the crumb, lies alone at the lower right."}}
figure, ax = plt.subplots(figsize=(7, 5.6))
has_scenes = len(summary) > 1  # then each scene has its own map, and we show the first
file = results / "map" / f"{summary.image[0]}.png" if has_scenes else results / "map.png"
ax.imshow(Image.open(file))
ax.axis("off")
if not slide:
    pictures.sign(figure, "The class map of an assembled slide", data.synthetic)
notebook.show_photo()

# %% [markdown]
# ## Was the crumb found?
#
# Yes, it was. Any spot that is tinted at all is searched, so a small piece of tissue is not
# mistaken for glass.

# %% tags=["nbval-ignore-output"]
nuclei = pd.read_parquet(results / "nuclei.parquet")
if not slide:
    on_crumb = (nuclei.x > 4000).sum()
    notebook.say(f"Of the {len(nuclei):,} nuclei, {on_crumb} are on the crumb.")

    assert on_crumb > 0

# %% [markdown]
# ## What if the slide is not clean?
#
# A density is wrong if yellowish glass or a pen stroke is counted as tissue. It is also wrong if
# tissue is counted in which no nucleus can be seen. Here is one image with each of these faults.

# %% tags=["remove-stderr", "nbval-ignore-output"] mystnb={"image": {"alt": "Four copies of one piece of tissue beside glass: clean, on yellowish glass, crossed by a green pen stroke, and half out of focus. Dots mark the nuclei that were found, and there are none under the ink or in the blur."}, "figure": {"caption": "The dots are the nuclei that were found. There are none under the ink or in the blurred half."}}
tissue = data.images["img68"]
side = len(tissue)
clean = np.pad(tissue, [(0, 0), (0, side // 2), (0, 0)], constant_values=245)
lower_half = np.s_[side // 2 :]

inked, blurred = clean.copy(), clean.copy()
inked[lower_half] = clean[lower_half] * (0.25, 0.7, 0.6)
blurred[lower_half] = np.array(Image.fromarray(clean).filter(ImageFilter.GaussianBlur(4)))[
    lower_half
]
yellowed = (clean * (0.91, 0.88, 0.85)).astype(np.uint8)
versions = {"Clean": clean, "Yellowish glass": yellowed, "Ink": inked, "Out of focus": blurred}

figure, axes = plt.subplots(2, 2, figsize=(7, 5.4))
rows = {}
for ax, (name, pixels) in zip(axes.flat, versions.items(), strict=True):
    with tempfile.TemporaryDirectory() as folder:
        found = dvcnn.predict(pixels, mpp=0.55, summary=Path(folder, "summary.csv"))
        rows[name] = pd.read_csv(Path(folder, "summary.csv")).iloc[0]
    ax.imshow(pixels)
    ax.scatter(found.x, found.y, s=14, color="yellow", edgecolors="black", linewidths=0.5)
    ax.set_title(name)
    ax.axis("off")
pictures.sign(figure, "One image with three faults", data.synthetic)
notebook.show_photo()

# %% tags=["nbval-ignore-output"]
measured = pd.DataFrame(rows).T[["nuclei", "tissue_mm2", "unusable_mm2", "nuclei_per_mm2"]]
notebook.show(measured.astype(str))

if not data.synthetic:
    area = measured.tissue_mm2 + measured.unusable_mm2
    assert (abs(area / area["Clean"] - 1) < 0.15).all()
    assert (abs(measured.nuclei_per_mm2 / measured.nuclei_per_mm2["Clean"] - 1) < 0.2).all()

# %% [markdown]
# dvcnn compares tissue with the picture's own glass, so a tint hardly changes the result. Ink on
# glass is not tissue. Tissue that is out of focus, or under blue, green or black ink, is reported
# as unusable, and the density is that of the rest. A picture without the colours of H&E is refused,
# though some other stains can pass.
#
# For a cohort, pass a folder, and the summary has a row for each slide. To stay inside areas drawn
# in QuPath, or to spread the tiles over a cluster, see [the guide](../book/slides.md).
