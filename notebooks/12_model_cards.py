# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Model cards
#
# Two models ship with the package. Both are for **research use only**, and are not for diagnosis.
#
# - **No split of the paper's data is by patient.** Its held-out images may share a patient or a
#   slide with training images, so those scores may be optimistic. They come from the same recipe
#   trained on half of the images, and not from the shipped weights.
# - The other scores are of the shipped weights, through `dvcnn predict`, on the test images that each
#   cohort's authors set aside. They have three classes, since `fibroblast` and `others` count as one.
# - Brackets are 95% intervals over images. [The chapter on `context`](10_context.ipynb) explains each
#   measure.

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
# ## `context`
#
# This is the default, and the book's charts and run records call it `context-pooled`. It finds and
# outlines nuclei, or classifies given ones.
#
# - **Its classes were tested on colon and breast only.** It gives a class in any tissue, but check
#   those against your own labels before you use them.
# - It learnt to find and outline nuclei from over thirty tissues. Both were tested on the organs of
#   MoNuSeg's test part and on breast, and the finding also on colon.
# - Over a fully marked cohort, its count is up to a seventh too high or too low. BRCA-M2C is only
#   partly marked, so its ratio is higher. In some breast images it takes many other nuclei for
#   lymphocytes, so look at an overlay before you trust one count.
# - On OpenSlide's sample of skin, which has no labels, it visibly takes strands of keratin and specks
#   of ink for nuclei, and calls about a third of all its finds `others`.

# %% tags=["remove-input"]
from dvcnn_lib.detection import cards

notebook.show(cards.card("context"))

# %% [markdown]
# ## `dual`
#
# This is the paper's network. It needs given centres. It learnt from the paper's data alone, which is
# colorectal adenocarcinoma from one hospital, and it is unreliable on other tissue.

# %% tags=["remove-input"]
notebook.show(cards.card("dual"))

# %% [markdown]
# ## The data behind them
#
# | Set | Labelled by | Licence |
# |---|---|---|
# | CRCHistoPhenotypes | [Sirinukunwattana et al. 2016](https://doi.org/10.1109/TMI.2016.2525803) | Research only |
# | CoNSeP | [Graham et al. 2019](https://doi.org/10.1016/j.media.2019.101563) | Apache 2.0 |
# | BRCA-M2C | Abousamra et al., ICCV 2021, on images from TCGA | BSD 3-Clause |
# | MoNuSeg | Kumar et al., IEEE TMI 2017 and 2019 | CC BY-NC-SA 4.0 |
# | NuInsSeg | Mahbod et al., Scientific Data 2024 | CC BY 4.0 |
# | TNBC | Naylor et al., IEEE TMI 2019 | CC BY 4.0 |
#
# Only the licence of BRCA-M2C is from its authors' own copy. We took those of the other four
# cohorts from third parties. Because of the first set and MoNuSeg, do not use the weights
# commercially.
#
# | Set | Tissue | What `context` learnt from it |
# |---|---|---|
# | CRCHistoPhenotypes | Colon | Four classes |
# | CoNSeP | Colon | Centres, and three classes |
# | BRCA-M2C | Breast | Three classes |
# | MoNuSeg | Nine organs | Centres and outlines |
# | NuInsSeg | 31 tissues of humans and mice | Centres and outlines |
# | TNBC | Breast | Nothing, as it only tests |

# %% tags=["remove-input"]
notebook.show(cards.sizes_of_test_parts())

# %% [markdown]
# CoNSeP is from the same hospital as the paper's data, and we do not know whether they share
# patients. Thirteen of MoNuSeg's test images are frozen sections, which are cut from frozen tissue
# and preserve nuclei less well. Where patients are identified, one who is in any cohort's test part
# was left out of every cohort's training part. [The method
# page](../book/method.md#the-other-cohorts) says how the cohorts were prepared.
