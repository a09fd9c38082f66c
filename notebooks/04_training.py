# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Staged training
#
# How is the network trained? In three stages: each branch alone, then both together at a much
# lower rate. This notebook is also the entry for batch runs:
#
# ```bash
# papermill notebooks/04_training.ipynb out.ipynb \
#     -p experiment four-class -p split by-image -p seed 1 -p profile paper
# ```

# %% [markdown] tags=["remove-cell"]
# [![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)](https://colab.research.google.com/github/YOUR_ACCOUNT/dvcnn/blob/main/notebooks/04_training.ipynb)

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
_before_parameters = set(globals())

# %% tags=["parameters"]
experiment = "four-class"  # or three-class
split = "by-nucleus"  # or by-image, by-block, validation, all
seed = 0
profile = "quick"  # two epochs per stage; "paper" is the full schedule
models = "local-mc,global-mc,dual"  # any of the book's models, with commas between
data = None  # the data set's folder or zip; by default DVCNN_DATA
out = None  # records go to <out>/results; by default runs/<profile>
overwrite = False  # whether to replace a finished record

# %% [markdown]
# papermill only warns about a misspelt parameter, so we check before any time is spent.

# %%
notebook.check_parameters(
    set(globals()) - _before_parameters,
    ["experiment", "split", "seed", "profile", "models", "data", "out", "overwrite"],
)

from dvcnn_lib.experiments.protocol import check_choice, configure

check_choice("overwrite", str(overwrite), ["True", "False"])
configs = [configure(experiment, split, m.strip(), seed, profile) for m in str(models).split(",")]

# %% tags=["data"]
dataset = notebook.load_data(data)

# %% [markdown]
# ## What is the schedule?

# %% mystnb={"image": {"alt": "Learning rate by epoch: 0.001 for 50 epochs, 0.0001 for 30, then 0.00001 for 80 epochs of fine-tuning."}}
import matplotlib.pyplot as plt

branch, fused = (configure(experiment, split, model).rates for model in ("global-mc", "dual"))
_, ax = plt.subplots(figsize=(7, 2.6))
ax.semilogy(range(1, 81), branch, color="black", label="each branch alone")
ax.semilogy(range(81, 161), fused, color="#CC79A7", label="both together")
ax.set(title="The paper's schedule", xlabel="epoch", ylabel="Adam's learning rate")
ax.legend()
plt.show()
print({rate: (branch + fused).count(rate) for rate in dict.fromkeys(branch + fused)})

# %% [markdown]
# ## Training
#
# `run` trains each fold, classifies its held-out nuclei and writes a
# [record](../book/formats.md#run-records). It saves a checkpoint after every epoch, so after any
# crash the same call continues, to the same result. A finished run is skipped.

# %% tags=["remove-output", "nbval-ignore-output"]
from dvcnn_lib.experiments.runner import run

folder = notebook.output_folder(out, profile)
runs = [run(config, dataset, folder, str(overwrite) == "True") for config in configs]

# %% mystnb={"image": {"alt": "Training loss falls and training accuracy rises over the epochs of each stage."}} tags=["nbval-ignore-output"]
from dvcnn_lib.report import charts, tables

last = runs[-1]
label = "SYNTHETIC DATA" if dataset.synthetic else "Full run" if last.full else "SHORTENED RUN"
if last.run["curves"]:
    charts.learning_curves(last, f"{label}: one line per stage and fold")
notebook.show(tables.this_run(runs))

# %% [markdown]
# Trained scores differ a little between processors, so the tests do not compare these. They
# check that even a shortened run beats guessing by far.

# %% tags=["data"]
from dvcnn_lib.experiments import metrics

for record in runs:
    print(f"{record.config.model}: {len(record.predictions):,} held-out nuclei")
    if record.config.model == "dual" and len(record.predictions) and not dataset.synthetic:
        assert metrics.scores(record.predictions)["AUC"] > 0.8

# %% [markdown]
# A shortened run shows that the machinery works, and no more. The next chapters read the
# committed records, which ran the whole schedule.
