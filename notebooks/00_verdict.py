# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do dual-view CNNs classify nuclei as their paper says?
#
# A pathologist who looks at a slice of colon cancer sees thousands of cell nuclei, and the kinds of
# cell among them say much about the tumour. The task in this book is to name the kind of one
# nucleus from a *patch*, a small square of the image round it. We reproduce [*Nuclei Classification
# Using Dual View CNNs with Multi-crop Module in Histology
# Images*](https://doi.org/10.1007/978-3-030-03335-4_20) on its real data, and then go past it.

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

# %% tags=["remove-input", "data"]
from dvcnn_lib.models import runtime, store
from dvcnn_lib.report import batch, charts, comparison, diagrams, example, verdict

data = notebook.load_data()

# %% tags=["remove-input", "data"] mystnb={"image": {"alt": "Four steps: stained tissue with a coloured dot on each nucleus, two patches of one nucleus, five crops of the larger patch, and bars of the four classes' probabilities."}, "figure": {"caption": "The paper's method on one real nucleus. Step 3 shows the part of the patch that lies under each crop. The probabilities are those of the network that ships with this book."}}
dual = runtime.compile_network(store.load("dual"))
(probabilities,) = dual(*example.views(data))
diagrams.overview(data, probabilities)
notebook.show_photo()

# %% [markdown]
# ## The paper's idea
#
# The class of a nucleus shows both in its own shape and in its surroundings, so the paper cuts two
# patches, or *views*, of 27 and 36 pixels. Each view goes to a small convolutional network (CNN) of
# its own, called a *branch*. Because the marked centre may be a little off, a *multi-crop* module
# in each branch reads the four corners of its feature map as well as the whole. The two branches'
# answers are then *fused* into one.
#
# ## The verdict
#
# **The paper's scores hold if test nuclei may come from the same images as training nuclei. On new
# images its four-class scores do not.** The paper does not say which it did, so we judge every
# claim under both *splits* of the data: *by nucleus* and *by image*. It does not give its layer
# widths either, so those are our guess, as are [several other things](../book/assumptions.md).
#
# The claims use these terms.
#
# - *Accuracy* is the share of nuclei that get the right class. The paper reports it on three
#   classes too, without the mixed class `others`.
# - A class's *F1* is high only if few of its nuclei are missed and few others are mistaken for it.
#   *Weighted F1* is the mean over the classes, weighted by their sizes.
# - *AUC* is the chance that a nucleus of a class gets a higher probability of that class than a
#   nucleus of another class does.
# - The *baselines* are four earlier methods. The best of them, *NEP*, averages a plain CNN over
#   nearby centres. *VGG-16* is a large CNN that was first trained on photographs.
# - A *seed* is one training from a random start.
#
# The chart shows each claim's *margin*: our score minus the paper's, or the supposed winner's score
# minus its rival's. A claim of several comparisons shows its weakest. One percentage point is 0.01
# of a score, and each line is a 95% interval, which covers both the choice of test images and the
# chance of training.

# %% tags=["remove-input"] mystnb={"image": {"alt": "For each of eleven claims, two intervals, one by nucleus and one by image, beside a line at zero, each with its verdict in words."}, "figure": {"caption": "A margin to the right of zero supports the paper. A dagger marks a verdict that rests on our approximations of the baselines, or on a short schedule for VGG-16."}}
import matplotlib.pyplot as plt

judged = verdict.table()
charts.verdicts(judged)
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show(verdict.as_text(judged))

# %% tags=["remove-input"]
if judged.provisional.any():
    notebook.say(
        f"An asterisk marks the {judged.provisional.sum()} of these {len(judged)} verdicts that are "
        "*provisional*, because a model in them has fewer than three seeds. With one seed, an "
        "interval covers only the choice of test images."
    )
batch.show_own_verdict()

# %% [markdown]
# A published score counts as reproduced if ours is at most one point below it. A comparison does if
# its whole interval is on the paper's side, and an interval that allows either answer is
# *inconclusive*. To match VGG-16, the whole interval must be above minus one point. [The method
# page](../book/method.md#the-verdict-rule) has the rule in full.
#
# The larger view clearly helps. The multi-crop module adds a little to that view at most, and [it
# makes a misplaced centre worse](08_errors.ipynb), not better. [Fusing](05_experiment_one.ipynb)
# adds little to the larger view alone.
#
# ## Beyond the paper
#
# In this book the paper's network is called `dual`. Our own network, `context`, sees a few hundred
# pixels at once and finds the nuclei itself. The chart has both, trained on the paper's data. The
# third split, *by block*, comes nearest to testing on new slides. The default for [your own
# images](../book/start.md) is a `context` that has learnt from four more cohorts, and needs no GPU.

# %% tags=["remove-input"] mystnb={"image": {"alt": "Weighted F1 of dual and context under three splits. Both fall from by nucleus to by image to by block, and dual falls much further."}, "figure": {"caption": "Scores fall when the test nuclei come from other images than the training nuclei, and further when they come from other slides. The wider view of `context` loses far less."}}
headline = comparison.compare(["dual", "context"], split=comparison.ALL_SPLITS)
charts.intervals(headline, "Four classes")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(headline)

# %% [markdown]
# ## Where to go
#
# | To | Read |
# |---|---|
# | Learn the method | [The data](01_data.ipynb), and on from there |
# | Classify nuclei in your images or slides | [Get started](../book/start.md) |
# | Try an idea of your own against the paper's | [Build on it](13_build_on_it.ipynb) |
# | Run it all again | [Reproducing the book](../book/reproducing.md) |
# | Know how far to trust the models | [Model cards](12_model_cards.ipynb) |
