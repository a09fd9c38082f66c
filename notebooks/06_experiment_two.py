# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Experiment two: three classes
#
# The paper's second experiment leaves out the mixed class `others`, trains on 17,004 nuclei and
# tests on 3,401. It asks whether the small dual network can match much larger ones. Since 3,401 is
# one sixth of the nuclei, the paper probably split by nucleus, but it does not say, so we run both
# splits again. Points and lines mean what they do in [experiment one](05_experiment_one.ipynb).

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

# %%
import matplotlib.pyplot as plt
import pandas as pd

from dvcnn_lib.report import batch, charts, runs, tables
from dvcnn_lib.report.comparison import BOTH_SPLITS, compare, differences

experiment = "three-class"

# %% [markdown]
# ## Do we reach the paper's accuracy?
#
# By nucleus we come within 0.01 of it, and by image the interval is too wide to tell.

# %% mystnb={"image": {"alt": "Accuracy of five networks on three classes. The by-image intervals are several times as wide as the by-nucleus ones."}, "figure": {"caption": "The networks of the paper's Table 3. The star is the one figure that its text gives."}}
networks = ["local", "local-mc", "global", "global-mc", "dual"]
table_3 = compare(networks, experiment, metric=["accuracy", "weighted F1", "AUC"])
charts.intervals(table_3[table_3.metric == "accuracy"], "The paper's networks")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(table_3)

# %% tags=["remove-input"]
first_seed = {split: runs.book(experiment, split, "dual").first for split in BOTH_SPLITS}
images = first_seed["by-image"].image.nunique()
notebook.say(
    f"The by-image intervals are wide because the test nuclei lie in only {images} images."
)

# %% [markdown]
# ## Do the module and fusing help here?
#
# The module gives no clear gain in the local branch. In the global one it gives a small gain, by
# nucleus only, and that is weak evidence, because the branch without the module has one seed.
# `dual` beats the local branch under both splits, and the global one by image only.

# %% mystnb={"image": {"alt": "Five paired differences in accuracy under two splits, beside a line at zero."}, "figure": {"caption": "An interval wholly to the right of zero supports the paper."}}
pairs = [
    ("local-mc", "local"),
    ("global-mc", "global"),
    ("global-mc", "local-mc"),
    ("dual", "local-mc"),
    ("dual", "global-mc"),
]
gains = differences(pairs, experiment, metric="accuracy")
charts.intervals(gains, "What each idea adds")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(gains)

# %% [markdown]
# ## Does it match much larger networks?
#
# It matches our versions of them, but those train on a **short schedule** of six epochs, on the 36
# px patch. A longer schedule or a larger input might raise them. The paper's Table 4 quotes all
# three as fine-tuned from ImageNet, a large set of photographs.
#
# - Our [VGG-16](https://doi.org/10.48550/arXiv.1409.1556) starts from ImageNet too. It has a new
#   softmax layer in place of its three dense layers, so it is far smaller than the original.
# - Our [AlexNet](https://doi.org/10.1145/3065386) and
#   [GoogLeNet](https://doi.org/10.1109/CVPR.2015.7298594) are **trained from scratch**, since we
#   have no ImageNet weights for them. They see the patch enlarged to 72 px. So they cannot test the
#   paper's rows, and no verdict uses them.

# %% mystnb={"image": {"alt": "Accuracy of AlexNet, GoogLeNet, VGG-16 and dual under two splits, with the paper's figures for the last two."}, "figure": {"caption": "The paper's Table 4. The three large networks trained for six epochs only."}}
large = {"AlexNet, from scratch": "alexnet", "GoogLeNet, from scratch": "googlenet"}
large |= {"VGG-16, from ImageNet": "vgg16", "dual": "dual"}
table_4 = compare(large, experiment, metric="accuracy", against="dual")
charts.intervals(table_4, "Against large networks")
plt.show()

# %% tags=["remove-input", "hide-output"] mystnb={"code_prompt_show": "Show the table", "code_prompt_hide": "Hide the table"}
notebook.show_scores(table_4)

# %% tags=["hide-input"]
sizes = {name: f"{runs.parameters(experiment, model):,}" for name, model in large.items()}
notebook.show(pd.Series(sizes, name="Parameters").rename_axis("Network"))

# %% [markdown]
# `dual` scores a little above our VGG-16 under both splits, but both intervals allow either
# order. They do rule out that `dual` is behind by 0.01 or more.
#
# ## Where does `dual` go wrong?
#
# Fibroblasts are its weakest class, once `others` is gone. These figures are of its first seed.

# %% tags=["hide-input"] mystnb={"image": {"alt": "A table of shares of each true class by predicted class, for three classes by nucleus."}, "figure": {"caption": "By nucleus. Each row shows what the nuclei of one true class were called."}}
charts.confusion(first_seed["by-nucleus"], "By nucleus")
plt.show()

# %% tags=["hide-input"] mystnb={"image": {"alt": "ROC curves of the three classes under two splits."}, "figure": {"caption": "Each class against the other two."}}
charts.roc({tables.heading(split): table for split, table in first_seed.items()})
plt.show()

# %% tags=["hide-input"] mystnb={"image": {"alt": "Training loss and accuracy of the three stages on three classes."}, "figure": {"caption": "The three stages learn as they do on four classes."}}
record = runs.full_records(experiment, "by-nucleus", "dual")[0]
charts.learning_curves(record, "Learning curves by nucleus")
plt.show()

# %% tags=["remove-input"]
batch.show_own_runs(experiment)
