# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A study: lymphocytes in breast cancer
#
# Lymphocytes are the immune cells that gather in and around a tumour, and pathologists count them
# because they bear on the prognosis. This chapter asks **whether they are denser in the stroma than
# among the tumour's cells**. The *stroma* is the connective tissue between those cells. One call of
# dvcnn gives two tables, and the rest is pandas, SciPy and seaborn. At the end we check whether
# people's labels give the same answer.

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

notebook.set_up(needs_data=False)

# %% [markdown]
# ## The cohort
#
# The images are the 30 test images of BRCA-M2C, each about 0.25 mm wide and from a different
# patient of The Cancer Genome Atlas. Abousamra et al. (ICCV 2021) labelled their nuclei as
# lymphocytes, tumour or other epithelium, and stroma. The default model learnt from that cohort's
# training part, and has seen none of these patients. We take its class `inflammatory` for
# lymphocytes.
#
# The last section says how to get the images.

# %% tags=["hide-input", "nbval-ignore-output"]
import json
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import shapely
from PIL import Image
from scipy import ndimage, spatial, stats

import dvcnn_lib as dvcnn
from dvcnn_lib.data.colours import CLASS_COLOURS
from dvcnn_lib.data.standin import stand_in
from dvcnn_lib.detection import cohorts

MPP = cohorts.MPP
is_real = cohorts.locate() is not None
if is_real:
    cohort = cohorts.read("brca", "test")
    images, labels = cohort.images, cohort.nuclei
    credit = "BRCA-M2C (Abousamra et al. 2021), with images from TCGA"
else:
    generated = stand_in()
    images = dict(list(generated.images.items())[:12])
    labels = generated.nuclei[generated.nuclei.image.isin(list(images))]
    labels = labels.replace({"label": {"fibroblast": "stromal", "others": "stromal"}})
    credit = "SYNTHETIC STAND-IN: generated images, not tissue"
    notebook.say(
        "> **Synthetic stand-in.** `DVCNN_COHORTS` is not set, so the pictures and numbers on this "
        "page are of generated ellipses, whatever the text beside them says."
    )
labels = labels.rename(columns={"label": "class"})

scratch = tempfile.TemporaryDirectory()
study = Path(scratch.name)
(study / "images").mkdir()
for name, pixels in images.items():
    Image.fromarray(pixels).save(study / "images" / f"{name}.png", compress_level=1)
notebook.say(f"The study has {len(images)} images, with {len(labels):,} labelled nuclei.")


def sign_figure(title):
    plt.gcf().suptitle(title)
    plt.gcf().supxlabel(credit, size=11, color="0.35")


# %% [markdown]
# ## Tumour and stroma
#
# In your own study, a pathologist outlines the regions in QuPath, and exports a GeoJSON file for each
# image. This cohort has no outlines, so **we derive them from its labels**. Tumour is all that lies
# within 12 µm of a labelled epithelial nucleus, and stroma is the rest.

# %%
TUMOUR_REACH_UM = 12

tumours = {}
(study / "regions").mkdir()
for name, pixels in images.items():
    height, width, _ = pixels.shape
    whole = shapely.box(0, 0, width, height)
    epithelial = labels[(labels.image == name) & (labels["class"] == "epithelial")]
    discs = shapely.buffer(shapely.points(epithelial[["x", "y"]]), TUMOUR_REACH_UM / MPP)
    tumours[name] = shapely.union_all(discs) & whole

    features = []
    for region, area in {"tumour": tumours[name], "stroma": whole - tumours[name]}.items():
        if not area.is_empty:
            shape = shapely.geometry.mapping(area)
            features.append({"type": "Feature", "geometry": shape, "properties": {"class": region}})
    (study / "regions" / f"{name}.geojson").write_text(json.dumps(features))

# %% [markdown]
# ## Find the nuclei
#
# ```bash
# dvcnn predict images/ --mpp 0.5 --region regions/ --out nuclei.csv --summary summary.csv
# ```
#
# The first table has a row for each nucleus, and the summary has one for each image and region.

# %% tags=["remove-stderr", "nbval-ignore-output"]
summary = dvcnn.predict(
    study / "images", mpp=MPP, region=study / "regions", out=study / "nuclei.csv"
)
nuclei = pd.read_csv(study / "nuclei.csv")
notebook.show(nuclei[["x", "y", "class", "area_um2", "region"]].head(3).round(1))

# %% [markdown]
# ## Density by image and region
#
# A patient is one observation, however many nuclei the image has. So we compare the two regions
# within each image, with Wilcoxon's test for pairs. A region with very little tissue has no density
# worth the name, and its image is left out.

# %% tags=["nbval-ignore-output"]
MIN_TISSUE_MM2 = 0.002 if is_real else 0  # a square of 45 µm

measured = summary[summary.tissue_mm2 > MIN_TISSUE_MM2]
density = measured.pivot(index="image", columns="region", values="per_mm2_inflammatory").dropna()


def finding(density):
    return {
        "Median per mm², stroma": f"{density.stroma.median():,.0f}",
        "Median per mm², tumour": f"{density.tumour.median():,.0f}",
        "Denser in the stroma": f"{(density.stroma > density.tumour).sum()} of {len(density)}",
        "Wilcoxon's p": f"{stats.wilcoxon(density.stroma, density.tumour).pvalue:.1g}",
    }


def is_denser_in_stroma(density):
    return stats.wilcoxon(density.stroma, density.tumour, alternative="greater").pvalue < 0.025


notebook.show(pd.Series(finding(density), name="Lymphocytes"))

assert not is_real or is_denser_in_stroma(density)

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "A line for each image joins its lymphocyte density in the tumour to that in the stroma. Most lines rise."}, "figure": {"caption": "Each line is a patient. Most rise towards the stroma, and the patients differ greatly from one another. The axis is linear up to 100, and logarithmic above."}}
by_region = density[["tumour", "stroma"]].stack().rename("density").reset_index()
ax = sns.lineplot(
    by_region, x="region", y="density", units="image", estimator=None, marker="o", alpha=0.6
)
ax.set_yscale("symlog", linthresh=100, linscale=0.5)
ax.set(
    xlabel="",
    ylabel="Lymphocytes per mm²",
    xlim=(-0.3, 1.3),
    ylim=(-10, 2 * by_region.density.max()),
)
sign_figure("Lymphocyte density by region")
plt.show()

# %% [markdown]
# ## Nuclear size by class
#
# The model outlines each nucleus, and `area_um2` is the area of that outline. Tumour nuclei are
# known to be larger than lymphocytes, so this is also a check that the scale and the classes make
# sense. The model sees a nucleus's size when it chooses the class, so this check is not
# independent.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Box plots of the median nuclear area in each image, by class. Epithelial nuclei are the largest."}, "figure": {"caption": "Each dot is the median of one image. Epithelial nuclei are larger than lymphocytes."}}
sizes = nuclei.groupby(["class", "image"], as_index=False).area_um2.median()
ax = sns.boxplot(sizes, x="area_um2", y="class", hue="class", palette=CLASS_COLOURS, fliersize=0)
sns.stripplot(sizes, x="area_um2", y="class", color="black", size=3, jitter=False, alpha=0.6)
ax.set(xlabel="Median area of a nucleus (µm²)", ylabel="", xlim=(0, None))
sign_figure("Nuclear size by class")
plt.show()

typical = sizes.groupby("class").area_um2.median()
assert not is_real or typical.epithelial > typical.inflammatory

# %% [markdown]
# ## How near do lymphocytes come?
#
# A k-d tree gives each lymphocyte's distance to the nearest epithelial nucleus of its image. The
# true nearest one may lie beyond the image's edge, so the long distances are somewhat too long.


# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "Two rising curves, for the model and the labels, of the share of lymphocytes that lie within a distance of an epithelial nucleus."}, "figure": {"caption": "The curves pool all the lymphocytes, so the images that have many weigh most. The model's distances are longer than the labels'. A nearest distance is fragile, because one epithelial nucleus that is missed, or wrongly added, changes it for all the lymphocytes around."}}
def distances_um(table):
    """From each lymphocyte to the nearest epithelial nucleus, in the images that have both."""
    parts = []
    for _, own in table.groupby("image"):
        epithelial = own.loc[own["class"] == "epithelial", ["x", "y"]]
        lymphocytes = own.loc[own["class"] == "inflammatory", ["x", "y"]]
        if len(epithelial):
            distance, _ = spatial.KDTree(epithelial).query(lymphocytes)
            parts.extend(distance * MPP)
    return pd.Series(parts, dtype=float)


distances = {"model": distances_um(nuclei), "labels": distances_um(labels)}
ax = sns.ecdfplot(distances)
ax.set(xlabel="Distance to the nearest epithelial nucleus (µm)", xlim=(0, 100))
ax.set(ylabel="Share of lymphocytes")
sign_figure("Lymphocytes within a distance of the epithelium")
plt.show()

# %% tags=["hide-input", "nbval-ignore-output"]
notebook.say(
    f"The median distance is {distances['model'].median():.0f} µm by the model, and "
    f"{distances['labels'].median():.0f} µm by the labels."
)

# %% [markdown]
# ## A density map
#
# Count the lymphocytes in each pixel, blur the counts, and divide by a pixel's area. For a whole
# slide, do the same with bins of about 50 µm. We show the image with the most labelled lymphocytes.

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "A breast cancer image with its tumour outlined, beside a heat map of lymphocyte density that is brightest outside the outline."}, "figure": {"caption": "The tumour region is tinted blue on the left, and outlined in both panels. The lymphocytes crowd outside it."}}
BLUR_UM = 12

name = labels.image[labels["class"] == "inflammatory"].value_counts().idxmax()
height, width, _ = images[name].shape
own = nuclei[(nuclei.image == name) & (nuclei["class"] == "inflammatory")]
counts, _, _ = np.histogram2d(own.y, own.x, bins=[range(height + 1), range(width + 1)])
per_mm2 = ndimage.gaussian_filter(counts, BLUR_UM / MPP) / (MPP / 1000) ** 2

figure, (left, right) = plt.subplots(1, 2, sharey=True)
extent_um = (0, width * MPP, height * MPP, 0)
left.imshow(images[name], extent=extent_um)
heat = right.imshow(per_mm2, extent=extent_um, cmap="magma", vmin=0)
figure.colorbar(heat, label="Lymphocytes per mm²", shrink=0.75)
for border in shapely.get_parts(tumours[name].boundary):
    x_um, y_um = shapely.get_coordinates(border).T * MPP
    left.plot(x_um, y_um, color="black", linewidth=1)
    right.plot(x_um, y_um, color="white", linewidth=1)
in_tumour = shapely.contains_xy(tumours[name], *np.meshgrid(range(width), range(height)))
left.contourf(in_tumour, [0.5, 1], extent=(0, width * MPP, 0, height * MPP), colors="c", alpha=0.35)
left.set(xlabel="x (µm)", ylabel="y (µm)")
right.set(xlabel="x (µm)")
sign_figure("Where the lymphocytes are")
notebook.show_photo()

# %% [markdown]
# ## Do the labels agree?
#
# They agree that lymphocytes are denser in the stroma, and less well on each image's count.
#
# ```bash
# dvcnn evaluate nuclei.csv labels.csv --merge stromal=fibroblast+others --per-image counts.csv
# ```
#
# F1 says how often a single nucleus is right. The study rests on counts, so it also needs their
# *bias*, which is the share by which the total is too high, and their *correlation* over the images.
# The intervals come from resampling the images.

# %% tags=["nbval-ignore-output"]
evaluation = dvcnn.evaluate(nuclei, labels, merge=cohorts.STROMAL)
notebook.show(evaluation.table.filter(regex=r"inflammatory|\(all\)", axis=0).map("{:.2f}".format))

assert not is_real or evaluation.table.low["count correlation inflammatory"] > 0

# %% tags=["nbval-ignore-output"] mystnb={"image": {"alt": "A scatter plot of the model's lymphocyte count against the labelled count in each image, with the line of equality."}, "figure": {"caption": "Each dot is an image, and on the line the two counts are equal. Most dots lie near it. The labellers did not mark every nucleus, so a count somewhat above theirs need not be wrong, but an image far from the line needs a look at its overlay."}}
per_image = evaluation.per_image
ax = sns.scatterplot(per_image, x="true_n_inflammatory", y="predicted_n_inflammatory")
ax.axline((0, 0), slope=1, color="0.6", zorder=0)
ax.set(xlabel="Labelled lymphocytes", ylabel="The model's lymphocytes")
sign_figure("Lymphocytes in each image")
plt.show()

errors = abs(per_image.predicted_n_inflammatory - per_image.true_n_inflammatory)
assert not is_real or errors.median() < 25 < errors.max()

# %% [markdown]
# The last check repeats the study itself with the labelled lymphocytes, in the same regions.

# %% tags=["nbval-ignore-output"]
lymphocytes = labels[labels["class"] == "inflammatory"]
in_tumour = shapely.contains_xy(lymphocytes.image.map(tumours), lymphocytes.x, lymphocytes.y)
labelled = pd.crosstab(lymphocytes.image, np.where(in_tumour, "tumour", "stroma"))
tissue_mm2 = measured.pivot(index="image", columns="region", values="tissue_mm2").dropna()
by_labels = labelled.reindex_like(tissue_mm2).fillna(0) / tissue_mm2

notebook.show(pd.DataFrame({"Model": finding(density), "Labels": finding(by_labels)}))

assert not is_real or is_denser_in_stroma(by_labels)

# %% [markdown]
# ## Conclusion
#
# The model and the labels agree that lymphocytes are denser in the stroma. They agree less on the
# densities themselves, and for a single patient the model's count can be far off. So compare such
# numbers only between groups that one model measured.
#
# This is a demonstration, and no clinical finding. Each patient gave one small image, the regions
# came from the labels, and the model knew this cohort's way of labelling. In your own study, label a
# few images fully, and look at the bias and the correlation before you trust a count.
#
# ## Getting the images
#
# Clone [TopoXLab/Dataset-BRCA-M2C](https://github.com/TopoXLab/Dataset-BRCA-M2C) (BSD 3-Clause),
# and run this beside the clone. Then set the environment variable `DVCNN_COHORTS` to the full path of
# the new folder `cohorts`. Without it, the chapter runs on generated images, and says so.
#
# ```python
# import shutil
# from pathlib import Path
#
# import pandas as pd
#
# clone, target = Path("Dataset-BRCA-M2C"), Path("cohorts/brca")
# shutil.copytree(clone / "images", target / "images")
# names = [name.removesuffix(".png") for name in (clone / "brca_ds_test.txt").read_text().split()]
# pd.DataFrame({"image": names, "part": "test"}).to_csv(target / "images.csv", index=False)
#
# tables = []
# for name in names:
#     file = clone / "labels" / f"{name}_gt_class_coords.txt"
#     tables.append(pd.read_csv(file, sep=" ", names=["y", "x", "class"]).assign(image=name))
# table = pd.concat(tables)
# table[["x", "y"]] += 0.5  # from a pixel's index to its centre
# table["class"] = table["class"].map({1: "inflammatory", 2: "epithelial", 3: "stromal"})
# table.to_csv(target / "nuclei.csv", index=False)
# ```
