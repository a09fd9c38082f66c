"""Classifiers without a network: two hand-crafted baselines, and a control that sees no pixels.

The baselines are approximations. Their published descriptions do not fix the features.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from skimage import color, feature, filters, measure, segmentation
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import NearestNeighbors

from dvcnn_lib.data import patches
from dvcnn_lib.experiments.folds import Classifier, Fold
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.models.architecture import LOCAL

type Describe = Callable[[np.ndarray, np.ndarray], np.ndarray]  # image, (N, 2) xy -> (N, features)

SUPERPIXEL_AREAS_PX = (100, 900)  # about a nucleus, and its surroundings
PATTERN_POINTS = 8  # of a local binary pattern, which then has 10 uniform kinds
SHAPE_FEATURES = (
    "area",
    "perimeter",
    "eccentricity",
    "solidity",
    "extent",
    "axis_major_length",
    "axis_minor_length",
)
VOTERS = 5
SHARE_WEIGHT = 1e-3  # of the class shares beside the votes: enough to decide only a tie


def _segment_means(values: np.ndarray, segments: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(N, channels): the mean of (height, width, channels) values over each wanted segment."""
    per_pixel = pd.DataFrame(values.reshape(segments.size, -1))
    return per_pixel.groupby(segments.ravel()).mean().loc[wanted].to_numpy()


def superpixel_features(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Colour and texture of the SLIC superpixel under each centre, and of a larger one."""
    height, width, _ = image.shape
    colours = np.dstack([color.rgb2lab(image), color.rgb2hed(image)])
    pattern = feature.local_binary_pattern(image[..., 1], PATTERN_POINTS, 1, "uniform")
    texture = np.eye(PATTERN_POINTS + 2)[pattern.astype(int)]
    columns, rows = np.floor(xy).astype(int).clip(0, [width - 1, height - 1]).T
    features = []
    for area in SUPERPIXEL_AREAS_PX:
        count = max(1, height * width // area)
        segments = segmentation.slic(image, n_segments=count, start_label=0)
        wanted = segments[rows, columns]
        mean = _segment_means(colours, segments, wanted)
        variance = _segment_means(colours**2, segments, wanted) - mean**2
        features += [mean, variance, _segment_means(texture, segments, wanted)]
    return np.hstack(features)


def _nucleus_features(patch: np.ndarray) -> np.ndarray:
    haematoxylin = filters.gaussian(color.rgb2hed(patch)[..., 0], sigma=1)
    blobs = measure.label(haematoxylin >= filters.threshold_otsu(haematoxylin))
    rows, columns = np.nonzero(blobs)
    nearest = np.hypot(rows - LOCAL // 2, columns - LOCAL // 2).argmin()
    nucleus = blobs == blobs[rows[nearest], columns[nearest]]
    (region,) = measure.regionprops(nucleus.astype(int))
    return np.hstack(
        [
            [region[name] for name in SHAPE_FEATURES],
            region.moments_hu[:4],
            blobs.max(),
            patch[nucleus].mean(axis=0),
            patch[nucleus].std(axis=0),
            np.percentile(haematoxylin[nucleus], [10, 50, 90]),
            patch.mean(axis=(0, 1)),
        ]
    )


def crimage_features(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Shape and intensity of the thresholded nucleus at each centre, in the manner of CRImage."""
    return np.array([_nucleus_features(patch) for patch in patches.cut(image, xy, LOCAL)])


def _fit_trees(describe: Describe, config: Config, fold: Fold) -> Classifier:
    def features(nuclei: pd.DataFrame) -> np.ndarray:
        tables = []
        for image, own in nuclei.groupby("image"):
            described = describe(fold.data.images[str(image)], own[["x", "y"]].to_numpy())
            tables.append(pd.DataFrame(described, own.index))
        return pd.concat(tables).loc[nuclei.index].to_numpy()

    trees = HistGradientBoostingClassifier(random_state=config.seed)
    trees.fit(features(fold.nuclei), fold.labels)
    return Classifier(lambda nuclei: trees.predict_proba(features(nuclei)))


def fit_superpixel(config: Config, fold: Fold) -> Classifier:
    """Gradient-boosted trees on `superpixel_features`."""
    return _fit_trees(superpixel_features, config, fold)


def fit_crimage(config: Config, fold: Fold) -> Classifier:
    """Gradient-boosted trees on `crimage_features`."""
    return _fit_trees(crimage_features, config, fold)


def fit_neighbours(config: Config, fold: Fold) -> Classifier:
    """The vote of the five nearest training nuclei in the same image, or else the class shares."""
    ballots = np.eye(len(config.classes))[fold.labels]
    training_xy = fold.nuclei[["x", "y"]].to_numpy()
    training_rows = fold.nuclei.groupby("image").indices

    def vote(nuclei: pd.DataFrame) -> np.ndarray:
        xy = nuclei[["x", "y"]].to_numpy()
        votes = np.tile(SHARE_WEIGHT * ballots.mean(axis=0), (len(nuclei), 1))
        for image, rows in nuclei.groupby("image").indices.items():
            if image in training_rows:
                known = training_rows[image]
                search = NearestNeighbors(n_neighbors=min(VOTERS, len(known)))
                _, nearest = search.fit(training_xy[known]).kneighbors(xy[rows])
                votes[rows] += ballots[known][nearest].mean(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)

    return Classifier(vote)
