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
# needs someone to supply the centres. What if we take its idea to the end? **This chapter is our
# extension, and no part of the paper.**
#
# `context` runs once over a whole image, and gives two maps: where the centres are, and which
# class each place has. Its encoder is the first three stages of a ResNet-18 {cite}`he2016`,
# pretrained on ImageNet. [The method page](../book/method.md#the-context-network) has the recipe.

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/10_context.ipynb)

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

# %% mystnb={"image": {"alt": "An H&E image, its map of centres as bright spots, and the nuclei found, coloured by class."}} tags=["data", "nbval-ignore-output"]
import matplotlib.pyplot as plt
import pandas as pd
from scipy.special import expit

import dvcnn_lib as dvcnn
from dvcnn_lib.models import maps, runtime, store
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import bootstrap, cards, charts, pictures, scores, tables

data = notebook.load_data()
image = data.images["img14"][:256, -256:]
logits = maps.compute(runtime.compile_network(store.load("context")), image)

_, axes = plt.subplots(1, 3, figsize=(10, 4.6))
pictures.tissue(axes[0], image, data.nuclei[:0], "label", "Input")
axes[1].imshow(expit(logits[..., 0]), "gray", extent=(0, len(image), len(image), 0))
axes[1].set(title="Map of centres", xlabel="x (px)")
pictures.tissue(axes[2], image, dvcnn.predict(image, mpp=0.55), "class", "Its peaks, classified")
pictures.finish("The shipped model on one of its training images", data.synthetic)

# %% [markdown]
# ## Does it reach its targets?
#
# We set these before training. Scores are on held-out images, by image unless the row says
# otherwise. Intervals are as in [experiment one](05_experiment_one.ipynb).

# %%
by_image = scores.scores("four-class", "by-image", "context")
finding = scores.measured("by-image", "context", "detection", bootstrap.of_detection)["found"]
consep, consep_finding = cards.consep("context"), cards.consep("context", finding=True)
targets = {
    "Four classes, weighted F1": (by_image["weighted F1"], 0.843),
    "Four classes, AUC": (by_image["AUC"], 0.947),
    "Four classes by block, weighted F1": (
        scores.scores("four-class", "by-block", "context").get("weighted F1"),
        0.78,
    ),
    "Three classes, accuracy": (
        scores.scores("three-class", "by-image", "context").get("accuracy"),
        0.904,
    ),
    "Detection F1, within 6 px": (finding["detection F1"], 0.84),
    "CoNSeP, weighted F1": (consep["unchanged"]["weighted F1"], 0.83),
    "CoNSeP, detection F1": (consep_finding["unchanged"]["detection F1"], 0.72),
}
rows = {
    name: [str(score), target, "met" if score.value >= target else "**missed**"]
    if score
    else [scores.NOT_RUN, target, ""]
    for name, (score, target) in targets.items()
}
notebook.show(pd.DataFrame(rows, ["Ours", "Target", "Outcome"]).T)

# %%
error, block_error = (
    scores.scores("four-class", split, "context")["calibration error"]
    for split in ("by-image", "by-block")
)
by_nucleus = scores.scores("four-class", "by-nucleus", "context").get("weighted F1", scores.NOT_RUN)
notebook.say(
    f"Detection has a precision of {finding['detection precision']} and a recall of "
    f"{finding['detection recall']}. The joint F1, for which a nucleus must be both found and "
    f"classified, is {finding['joint F1']}. The expected calibration error is {error}, for a "
    f"target of 0.03; by block it is {block_error}. By nucleus, the weighted F1 is {by_nucleus}."
)
notebook.show(tables.by_fold("context", ["by-image", "by-block"]))

# %% [markdown]
# The first two targets are the paper's figures, which our `dual` reaches by nucleus only. The like
# for like comparison is with `dual` under the same split:

# %%
notebook.show(
    tables.differences("four-class", [("context", "dual")], "weighted F1", tables.ALL_SPLITS)
)

# %% mystnb={"image": {"alt": "Confusion matrix and ROC curves of the context network on held-out images."}}
charts.confusion_and_roc("four-class", "context", ["by-image"])

# %% [markdown]
# `others` is the weak class, and a few images hold much of it: a fold that lacks them has little
# to learn it from.
#
# ## Does balancing the classes help?
#
# `context` raises the odds of the rare classes, by an amount chosen on the validation images.
# `context-unbalanced` is the same trained network without that step, and finds the same nuclei.
# These two are all the configurations that we scored on test images or on CoNSeP.

# %%
pair = "context", "context-unbalanced"
settings = [("four-class", s) for s in ("validation", "by-image", "by-block", "by-nucleus")]
compared = {
    f"{experiment}, {split}": [scores.scores(experiment, split, m)["weighted F1"] for m in pair]
    for experiment, split in [*settings, ("three-class", "by-image")]
}
compared["CoNSeP"] = [cards.consep(m)["unchanged"]["weighted F1"] for m in pair]
rows = {name: [str(a), str(b), str(a - b)] for name, (a, b) in compared.items()}
notebook.show(pd.DataFrame(rows, [*pair, "Difference"]).T.rename_axis("Weighted F1"))

# %% [markdown]
# ## Does it survive another stain or scanner?
#
# We changed the CoNSeP images in five ways. The target is to lose at most 0.02.

# %%
changes = {
    key: {
        name: str(own[key] - measure["unchanged"][key])
        for name, own in measure.items()
        if name != "unchanged"
    }
    for key, measure in [("weighted F1", consep), ("detection F1", consep_finding)]
}
notebook.show(pd.DataFrame(changes).rename_axis("Change in"))

# %% [markdown]
# ## How much context does it use?
#
# We showed the trained network only a square round each of an eighth of the held-out nuclei. It
# was trained on squares of 160 px, so the small ones are unfamiliar as well as uninformative.

# %% mystnb={"image": {"alt": "Weighted F1 rising with the side of the square that the network is shown."}}
field = {
    int(side): own["weighted F1"]
    for side, own in scores.measured("by-image", "context", "field").items()
}
_, ax = plt.subplots(figsize=(6, 3.4))
charts.trends(ax, {"context, by image": field})
ax.set(title="Accuracy against context", xlabel="side of the square (px)", ylabel="weighted F1")
plt.show()
notebook.show(pd.Series(field, name="Weighted F1").map(str).rename_axis("Side (px)"))

# %% [markdown]
# ## What does accuracy cost?
#
# The times are those of the [benchmarks](../book/speed.md), at the data set's density of nuclei.

# %% mystnb={"image": {"alt": "Weighted F1 against seconds per square millimetre for each model."}}
seconds = pd.read_csv(ROOT / "book" / "timings" / "models.csv", index_col=0)["Seconds per mm²"]
charts.accuracy_against_time(seconds, tables.SPLITS)

# %% [markdown]
# A patch model's time grows with the number of nuclei, and leaves out finding them. The time of
# `context` depends on the area alone, and includes it.
