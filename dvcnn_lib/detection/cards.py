"""The shipped models' cards, from their files and the run records."""

import pandas as pd

from dvcnn_lib.detection import metrics
from dvcnn_lib.models import store
from dvcnn_lib.report import runs


def card(model: str) -> pd.Series:
    """What a shipped model is and how it scores, as text."""
    saved = store.load(model)
    rows = {
        "Classes": ", ".join(saved.classes),
        "Scale": f"{saved.card['mpp']} µm per pixel",
        "Parameters": f"{sum(array.size for array in saved.weights.values()):,}",
        "Network file": f"{(saved.folder / store.NETWORK).stat().st_size / 1e6:.1f} MB",
        "Trained on": f"all {saved.card['provenance']['nuclei']:,} labelled nuclei",
        "Weighted F1 by image": str(runs.book("four-class", "by-image", model).score()),
        "Weighted F1 by block": str(runs.book("four-class", "by-block", model).score()),
        "Weighted F1 on CoNSeP": str(runs.measured("all", model, "consep")["unchanged"]),
    }
    if saved.finds_nuclei:
        for metric in ("detection precision", "detection recall"):
            score = runs.measured("all", model, "consep-detection", metric, metrics.resampled)
            rows[f"{metric.capitalize()} on CoNSeP"] = str(score["unchanged"])
    return pd.Series(rows, name=model).rename_axis("Model")
