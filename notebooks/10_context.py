# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # One network that finds, outlines and classifies
#
# The paper argues that surroundings decide a nucleus's class, yet its network sees 36 pixels and
# needs someone to supply the centres. Here we take its idea to the end. **This chapter is our
# extension, and no part of the paper.**
#
# Our network runs once over a whole image, and gives maps of where the centres are and which class
# each place has. It is built on the first three stages of a
# [ResNet](https://doi.org/10.1109/CVPR.2016.90) that was trained on photographs. [The method
# page](../book/method.md#the-context-network) has the recipe. We train it in three ways.
#
# - `context` has a ResNet-34. It learns from the paper's data alone, so it can stand beside the
#   paper's network.
# - `context-small` has a ResNet-18, which is quick enough for whole slides. Its training differs a
#   little too.
# - `context-pooled` is that small network, with a map of outlines, and taught also by four other
#   data sets, or *cohorts*: CoNSeP, BRCA-M2C, MoNuSeg and NuInsSeg. **This is the one that ships**,
#   and that `dvcnn predict` calls `context`.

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
import pandas as pd
import seaborn as sns
from matplotlib.collections import PolyCollection
from PIL import Image
from scipy.special import expit

import dvcnn_lib as dvcnn
from dvcnn_lib.data.colours import CLASS_COLOURS
from dvcnn_lib.detection import cards, cohorts, maps, matching
from dvcnn_lib.detection.metrics import resampled
from dvcnn_lib.models import runtime, store
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import charts, pictures, runs, tables
from dvcnn_lib.report.comparison import ALL_SPLITS, compare

data = notebook.load_data()

# %% tags=["data", "nbval-ignore-output"] mystnb={"image": {"alt": "A map of centres as bright spots, and the same H&E image with each nucleus outlined in the colour of its class."}, "figure": {"caption": "The shipped model on one of its training images. Each peak of the map on the left is a nucleus. There the network also gives a class, and the distance to the nucleus's edge in 24 directions."}}
shipped = store.load("context")
corner = Image.fromarray(data.images["img14"][:160, -160:])
image = np.asarray(corner.resize((176, 176)))  # from 0.55 to the model's 0.5 µm per pixel

logits = maps.compute(runtime.compile_network(shipped), image, n_classes=4)
centres = maps.find(logits, shipped.card["threshold"], shipped.card["peak_cells"])
classes = np.take(shipped.classes, maps.classify(logits, centres, temperature=1).argmax(axis=1))
outlines = maps.outline(logits, centres)

figure, (left, right) = plt.subplots(ncols=2, figsize=(6, 5), layout="compressed", sharey=True)
extent = (0, len(image), len(image), 0)
left.imshow(expit(logits.centres), "gray", extent=extent)
left.set(title="Map of centres", xlabel="x (px)", ylabel="y (px)")
right.imshow(image, extent=extent)
for name, colour in CLASS_COLOURS.items():
    own = PolyCollection(
        outlines[classes == name], facecolors="none", edgecolors=colour, label=name
    )
    right.add_collection(own, autolim=False)
right.set(title="Outlines and classes", xlabel="x (px)")
right.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25))
pictures.sign(figure, "From one pass to every nucleus", data.synthetic)
notebook.show_photo()

# %% [markdown]
# ## Does a wider view classify better?
#
# It does. The weighted F1 of `context` is clearly above that of `dual` under every split, and the
# lead grows by image and again by block. On new images it comes within 0.01 of the paper's weighted
# F1, which `dual` reaches only by nucleus, but it does not pass that figure.

# %% mystnb={"image": {"alt": "Weighted F1 and AUC of dual and context under three splits. The lead of context grows with the harder splits."}, "figure": {"caption": "Both networks classify the same given centres. The folded table has their paired differences."}}
scores = compare(
    ["dual", "context"], split=ALL_SPLITS, metric=["weighted F1", "AUC"], against="dual"
)
charts.intervals(scores, "Four classes")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(scores)
notebook.say("The next table is of three classes, and the others are of four.")
notebook.show_scores(compare(["dual", "context"], "three-class", "by-image", "accuracy", "dual"))
notebook.show_scores(compare(["context"], split=ALL_SPLITS, metric="calibration error"))
rows = {}
for split in ("by-image", "by-block"):
    own = runs.book("four-class", split, "context")
    rows[tables.heading(split)] = {f"Fold {n}": str(own.on_fold(n).score()) for n in (0, 1)}
notebook.show(pd.DataFrame(rows).rename_axis("Weighted F1 of context"))

# %% tags=["hide-input"] mystnb={"image": {"alt": "A table of shares of each true class by predicted class for context, by image."}, "figure": {"caption": "`others` is still the weak class. A few images hold much of it, so a fold that lacks them has little to learn it from."}}
charts.confusion(runs.book("four-class", "by-image", "context").first, "context, by image")
plt.show()

# %% [markdown]
# ## How much context does it use?
#
# Its score keeps rising until it sees about 160 px, which is over four times the paper's global
# view. We took an eighth of the held-out nuclei, and showed the trained network only a square round
# each. It was trained on squares of 160 px, so the small ones are unfamiliar as well as
# uninformative.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Weighted F1 rising with the side of the square that the network is shown."}, "figure": {"caption": "The band is a 95% interval."}}
field = {int(side): score for side, score in runs.measured("by-image", "context", "field").items()}
labels = {"xlabel": "side of the square (px)", "ylabel": "weighted F1"}
charts.trends({"context, by image": field}, title="How much it needs to see", **labels)
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show(pd.Series(field, name="Weighted F1").map(str).rename_axis("Side (px)"))

# %% [markdown]
# ## What do one hospital's labels teach?
#
# They teach a network to leave nuclei out. The makers of the paper's data set did not mark every
# nucleus, and a network that learns from them takes the unmarked ones for background.

# %% tags=["data", "hide-input", "nbval-ignore-output"] mystnb={"image": {"alt": "An H&E image in which dots of one colour are on the marked nuclei, and dots of another are on many further nuclei."}, "figure": {"caption": "The data set's own centres, and the further nuclei that the shipped model finds. Its map of centres never learnt from this data set."}}
side = 250
image = data.images["img14"][:side, :side]
marked = data.centres.query("image == 'img14' and x < @side and y < @side")[["x", "y"]]
found = dvcnn.predict(image, mpp=0.55)[["x", "y"]]
paired, _ = matching.match(found.to_numpy(), marked.to_numpy())
both = pd.concat([marked.assign(kind="marked"), found.drop(paired).assign(kind="not marked")])

figure, ax = plt.subplots(figsize=(5, 5.8))
pictures.tissue(ax, image, both, "kind", "")
pictures.sign(figure, "Many nuclei have no mark", data.synthetic)
notebook.show_photo()

# %% [markdown]
# On the paper's own held-out images this does not show, because the network is judged by the same
# habit that it learnt. A find is right if a marked centre lies within 6 px. *Precision* is the share
# of finds that are right, and *recall* is the share of marked nuclei that are found. *Detection F1*
# combines the two, and for *joint F1* a nucleus must be both found and classified.

# %% tags=["hide-input"]
rows = {}
for metric in ("detection precision", "detection recall", "detection F1", "joint F1"):
    rows[metric] = str(
        runs.measured("by-image", "context", "detection", metric, resampled)["found"]
    )
notebook.show(pd.Series(rows, name="context, by image").rename_axis("Score"))

# %% [markdown]
# The missed nuclei do show on cohorts that other teams marked. CoNSeP is colon, MoNuSeg has several
# organs, and TNBC is breast, and in these three every nucleus is marked. BRCA-M2C is breast, and is
# only partly marked. [The model cards](12_model_cards.ipynb) describe and credit them. Their scores
# are of their test images, through `dvcnn predict` with one threshold for all.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Found over marked nuclei in four cohorts. The points of context-small lie well to the left of 1 in the fully marked ones, and those of context-pooled nearer to it."}, "figure": {"caption": "At 1, a model finds as many nuclei as are marked. BRCA-M2C is only partly marked, so a right count is above 1 there."}}
pair = ["context-small", "context-pooled"]
both_models = pd.concat(map(cards.cohort_scores, pair), ignore_index=True)
both_models["model"] = pd.Categorical(both_models.model, pair)


def by_cohort(metrics, title):
    """A panel for each metric, with a point and its interval for each cohort and model."""
    tables = [both_models[both_models.metric == metric] for metric in metrics]
    heights = [table.cohort.nunique() for table in tables]
    size = (6, 0.8 + 0.7 * len(tables) + 0.45 * sum(heights))
    figure, axes = plt.subplots(len(tables), figsize=size, height_ratios=heights, squeeze=False)
    for ax, metric, table in zip(axes.flat, metrics, tables, strict=True):
        charts.draw_intervals(ax, table, table.cohort, by="model")
        ax.set(xlabel=f"{metric}, with its 95% interval")
    charts.legend_below(figure, axes[0, 0])
    figure.suptitle(title)
    return axes[0, 0]


by_cohort(["found over marked"], "How many nuclei are found").axvline(1, color="0.4", linewidth=1)
plt.show()

# %% [markdown]
# ## What do the other cohorts change?
#
# They bring the counts nearer to the truth, though now somewhat above it in two cohorts. They make
# finding better wherever every nucleus is marked, and they make the classes better too. Only fully
# marked cohorts teach `context-pooled` the centres. It has learnt from the training images of
# CoNSeP, MoNuSeg and BRCA-M2C, so **only TNBC is a new cohort to it**, while all four are new to
# `context-small`.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Detection F1 in four cohorts, class F1 in two and outline F1 in two. Context-pooled lies to the right of context-small, except in detection on BRCA-M2C."}, "figure": {"caption": "Class F1 is the weighted F1 at given centres, on the cohorts' three classes. An outline is right if it shares more than half of its union with the true one. Only `context-pooled` draws outlines."}}
by_cohort(["detection F1", "class F1", "outline F1"], "On other cohorts")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show(cards.as_text(both_models))

# %% [markdown]
# A study reports the share of each class, so it matters which nuclei are missed. `context-small`
# makes the inflammatory share far too high in both cohorts, and `context-pooled` gets it within 0.02.
# In BRCA-M2C both find a larger share of stromal nuclei than was marked.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Bars of the share of each of three classes in CoNSeP and BRCA-M2C, as marked and as found by the two models."}, "figure": {"caption": "The classes of all the found nuclei, beside those of all the marked ones. `stromal` stands for `fibroblast` and `others` together."}}
figure, axes = plt.subplots(ncols=2, figsize=(6, 3.6), sharex=True, sharey=True)
for ax, cohort in zip(axes, ["consep", "brca"], strict=True):
    shares = cards.class_shares(cohort).melt(ignore_index=False).reset_index()
    colours = ["0.7", *charts.COLOURS[:2]]
    sns.barplot(shares, x="value", y="class", hue="variable", palette=colours, ax=ax)
    ax.set(title=cohorts.NAMES[cohort], xlabel="share of the nuclei", ylabel="")
charts.legend_below(figure, axes[0])
plt.show()

# %% [markdown]
# ## Does pooling cost anything on the paper's data?
#
# It does not: the two small networks are level there. The larger `context` is a little better than
# both. For this table, the pooled recipe trained on the other cohorts and on one fold of the paper's
# images, and was scored on the other fold.

# %% tags=["hide-input"]
metrics = ["weighted F1", "AUC", "F1 others"]
three = compare([*pair, "context"], split="by-image", metric=metrics, against="context-small")
notebook.show_scores(three)

# %% [markdown]
# ## Does it survive another stain or scanner?
#
# `context-pooled` survives our simulations of them. We changed the test images in seven ways, and
# none of its scores in the table falls by more than 0.02. The folded tables have the intervals, and
# show that `context-small` loses far more.

# %% tags=["hide-input"]
measures = [("consep", "class F1"), ("consep", "detection F1"), ("monuseg", "detection F1")]


def changes(model):
    columns = {}
    for cohort, measure in measures:
        scores = dict(cards.on_cohort(model, cohort, measure))
        unchanged = scores.pop("unchanged")
        title = f"{cohorts.NAMES[cohort]} {measure}"
        columns[title] = {condition: score - unchanged for condition, score in scores.items()}
    return pd.DataFrame(columns).rename_axis(model)


notebook.show(changes("context-pooled").map(lambda change: f"{change.value:+.3f}"))

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
for model in pair:
    notebook.show(changes(model).map(str))

# %% [markdown]
# ## What does accuracy cost?
#
# Here it costs nothing, since `context-pooled` is faster than `dual` as well as better. A patch
# model's time grows with the number of nuclei, and leaves out finding them. The time of
# `context-pooled` depends on the area alone, and includes finding the nuclei. The times are those
# of the [benchmarks](../book/speed.md), at the data set's density of nuclei. The shipped network
# runs in 8-bit integers, and the other networks run in Keras.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Weighted F1 by image against seconds per square millimetre for seven models. Context-pooled is the highest, and among the fastest."}, "figure": {"caption": "Higher and further left is better."}}
seconds = pd.read_csv(ROOT / "book" / "timings" / "models.csv", index_col=0)["Seconds per mm²"]
models = ["superpixel", "crimage", "sspp", "nep", "local-mc", "dual", "context-pooled"]
trade = compare(models, split="by-image").join(seconds, on="model")
ax = sns.scatterplot(trade, x="Seconds per mm²", y="value", color="black")
ax.vlines(trade["Seconds per mm²"], trade.low, trade.high, color="black", linewidth=1)
for model, time, value in trade[["model", "Seconds per mm²", "value"]].to_numpy():
    side = -1 if model == "crimage" else 1
    align = "right" if side < 0 else "left"
    ax.annotate(model, (time, value), (6 * side, 0), textcoords="offset points", ha=align)
ax.set(title="Accuracy against time", ylabel="weighted F1, by image", xscale="log", xlim=(0.05, 20))
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show(seconds.sort_values().rename_axis("Model"))
