"""The figures that the paper's text gives. Our copy lacks its tables, so there are no others."""

PUBLISHED = {
    ("four-class", "local-mc", "accuracy"): 0.815,
    ("four-class", "global-mc", "accuracy"): 0.835,
    ("four-class", "dual", "weighted F1"): 0.843,
    ("four-class", "dual", "AUC"): 0.947,
    ("three-class", "dual", "accuracy"): 0.9040,
    ("three-class", "vgg16", "accuracy"): 0.8803,
}
GAIN_OVER_NEP = 0.06  # in weighted F1; the paper's "6%", from 0.784 to 0.843
