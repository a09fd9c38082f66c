"""The shipped models' cards, from their files and the run records."""

import pandas as pd

from dvcnn_lib.models import store
from dvcnn_lib.report import bootstrap
from dvcnn_lib.report.scores import NOT_RUN, Score, measured, scores


def consep(model: str, finding: bool = False) -> dict[str, dict[str, Score]]:
    """A shipped model's CoNSeP scores by condition, at the given centres or finding them."""
    if finding:
        return measured("all", model, "consep-detection", bootstrap.of_detection)
    return measured("all", model, "consep")


def card(model: str) -> pd.Series:
    """What a shipped model is, and how it scores."""
    saved = store.load(model)
    rows = {
        "Classes": ", ".join(saved.classes),
        "Scale": f"{saved.card['mpp']} µm per pixel",
        "Parameters": f"{sum(w.size for w in saved.weights.values()):,}",
        "File": f"{(store.locate(model) / 'weights.npz').stat().st_size / 1e6:.1f} MB",
        "Trained on": f"all {saved.card['provenance']['nuclei']:,} labelled nuclei",
    }
    for split in "by-image", "by-block":
        rows[f"Weighted F1 {split}"] = str(
            scores("four-class", split, model).get("weighted F1", NOT_RUN)
        )
    rows["Weighted F1 on CoNSeP"] = str(consep(model)["unchanged"]["weighted F1"])
    for key in ("precision", "recall") if saved.finds_nuclei else ():
        score = consep(model, finding=True)["unchanged"][f"detection {key}"]
        rows[f"Detection {key} on CoNSeP"] = str(score)
    return pd.Series(rows, name=model)
