# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # One network that finds and classifies
#
# The paper argues that surroundings decide a nucleus's class, yet its network sees 36 pixels and
# needs someone to supply the centres. Here we take its idea to the end. **This chapter is our
# extension, and no part of the paper.**
#
# `context` runs once over a whole image, and gives two maps: where the centres are, and which class
# each place has. It is built on the first three stages of a
# [ResNet-18](https://doi.org/10.1109/CVPR.2016.90) that was trained on photographs. [The method
# page](../book/method.md#the-context-network) has the recipe.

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
from scipy.special import expit

import dvcnn_lib as dvcnn
from dvcnn_lib.detection import maps
from dvcnn_lib.detection.metrics import resampled
from dvcnn_lib.models import runtime, store
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import charts, pictures, runs, tables
from dvcnn_lib.report.comparison import ALL_SPLITS, compare

data = notebook.load_data()

# %% tags=["data", "nbval-ignore-output"] mystnb={"image": {"alt": "A map of centres as bright spots, and the same H&E image with the nuclei found, coloured by class."}, "figure": {"caption": "The shipped model on one of its training images. Each peak of the map on the left becomes a nucleus on the right."}}
image = data.images["img14"][:256, -256:]
logits = maps.compute(runtime.compile_network(store.load("context")), image, n_classes=4)

figure, (left, right) = plt.subplots(ncols=2, figsize=(6, 5), layout="compressed")
left.imshow(expit(logits.centres), "gray", extent=(0, len(image), len(image), 0))
left.set(title="Map of centres", xlabel="x (px)", ylabel="y (px)")
pictures.tissue(right, image, dvcnn.predict(image, mpp=0.55), "class", "Its peaks, classified")
pictures.sign(figure, "From one pass to every nucleus", data.synthetic)
notebook.show_photo()

# %% [markdown]
# ## Does a wider view classify better?
#
# On new images it is clearly better than `dual`, and on new slides by far. By nucleus the two are
# level. Even so, its score by image stays below the figure that the paper reports.

# %% mystnb={"image": {"alt": "Weighted F1 and AUC of dual and context under three splits. The lead of context grows with the harder splits."}, "figure": {"caption": "Both networks classify the same given centres. The folded table has their paired differences."}}
scores = compare(
    ["dual", "context"], split=ALL_SPLITS, metric=["weighted F1", "AUC"], against="dual"
)
charts.intervals(scores, "Four classes")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(scores)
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
# ## Does it find the nuclei?
#
# It finds most of those that this data set's makers marked, but misses many in a set where every
# nucleus is marked. That set is CoNSeP ([Graham et al.
# 2019](https://doi.org/10.1016/j.media.2019.101563)), on which the shipped model never trained.
#
# A find is right if a marked centre lies within 6 px. *Precision* is the share of finds that are
# right, and *recall* is the share of marked nuclei that are found. For *joint F1*, a nucleus must
# be both found and classified.

# %% tags=["hide-input"]
rows = {}
for metric in ("detection precision", "detection recall", "detection F1", "joint F1"):
    held_out = runs.measured("by-image", "context", "detection", metric, resampled)
    consep = runs.measured("all", "context", "consep-detection", metric, resampled)
    rows[metric] = {"Held-out images": str(held_out["found"]), "CoNSeP": str(consep["unchanged"])}
notebook.show(pd.DataFrame(rows).T.rename_axis("Score"))

# %% [markdown]
# ## Does balancing the classes help?
#
# It changes the weighted F1 on test images by about 0.01 or less. `context` raises the odds of the
# rare classes, by an amount chosen on the validation images. `context-unbalanced` is the same
# trained network without that step, and finds the same nuclei. These two are all the configurations
# that we scored on test images or on CoNSeP.

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
pair = ["context", "context-unbalanced"]
notebook.show_scores(compare(pair, split=[*ALL_SPLITS, "validation"], against=pair[1]))
notebook.show_scores(compare(pair, "three-class", "by-image", against=pair[1]))
balanced, plain = (runs.measured("all", model, "consep")["unchanged"] for model in pair)
notebook.say(f"On CoNSeP they score {balanced} and {plain}, a difference of {balanced - plain}.")

# %% [markdown]
# ## Does it survive another stain or scanner?
#
# Its classes mostly do, while its finding suffers more. We changed the CoNSeP images in five ways,
# and the table gives the change in each score.

# %% tags=["hide-input"]
measures = {
    "Change in weighted F1": runs.measured("all", "context", "consep"),
    "Change in detection F1": runs.measured(
        "all", "context", "consep-detection", "detection F1", resampled
    ),
}
columns = {}
for title, by_condition in measures.items():
    unchanged = by_condition.pop("unchanged")
    columns[title] = {name: str(score - unchanged) for name, score in by_condition.items()}
notebook.show(pd.DataFrame(columns).rename_axis("Condition"))

# %% [markdown]
# ## How much context does it use?
#
# Its score keeps rising until it sees about 160 px, which is over four times the paper's global
# view. We showed the trained network only a square round each of an eighth of the held-out nuclei.
# It was trained on squares of 160 px, so the small ones are unfamiliar as well as uninformative.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Weighted F1 rising with the side of the square that the network is shown."}, "figure": {"caption": "The band is a 95% interval."}}
field = {int(side): score for side, score in runs.measured("by-image", "context", "field").items()}
labels = {"xlabel": "side of the square (px)", "ylabel": "weighted F1"}
charts.trends({"context, by image": field}, title="Accuracy against context", **labels)
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show(pd.Series(field, name="Weighted F1").map(str).rename_axis("Side (px)"))

# %% [markdown]
# ## What does accuracy cost?
#
# Here it costs nothing, since `context` is faster than `dual` as well. A patch model's time grows
# with the number of nuclei, and leaves out finding them. The time of `context` depends on the area
# alone, and includes it. The times are those of the [benchmarks](../book/speed.md), at the data
# set's density of nuclei.

# %% tags=["hide-input"] mystnb={"image": {"alt": "Weighted F1 by image against seconds per square millimetre for seven models. Context is the highest, and among the fastest."}, "figure": {"caption": "Higher and further left is better."}}
seconds = pd.read_csv(ROOT / "book" / "timings" / "models.csv", index_col=0)["Seconds per mm²"]
models = ["superpixel", "crimage", "sspp", "nep", "local-mc", "dual", "context"]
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
