"""Classifiers without a network: two hand-crafted baselines, and a control that sees no pixels.

The baselines are approximations. Their published descriptions do not fix the features.
"""

import numpy as np
import pandas as pd
from skimage import color, feature, filters, measure, segmentation
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import NearestNeighbors

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.experiments.measures import Classify
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.models.architecture import LOCAL

_SHAPE = (
    "area",
    "perimeter",
    "eccentricity",
    "solidity",
    "extent",
    "axis_major_length",
    "axis_minor_length",
)


def superpixel_features(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Colour and texture of the SLIC superpixel under each centre, and of a larger one."""
    pattern = feature.local_binary_pattern(image[..., 1], 8, 1, "uniform").astype(int)
    colours = np.dstack([color.rgb2lab(image), color.rgb2hed(image)])
    values = np.dstack([colours, colours**2, np.eye(10)[pattern]]).reshape(-1, 22)
    column, row = np.floor(xy).astype(int).clip(0, np.array(image.shape[1::-1]) - 1).T
    described = []
    for area in 100, 900:
        segments = segmentation.slic(image, n_segments=max(1, pattern.size // area), start_label=0)
        means = (
            pd.DataFrame(values)
            .groupby(segments.ravel())
            .mean()
            .loc[segments[row, column]]
            .to_numpy()
        )
        described += [means[:, :6], means[:, 6:12] - means[:, :6] ** 2, means[:, 12:]]
    return np.hstack(described)


def _nucleus_features(patch: np.ndarray) -> list[float]:
    stain = filters.gaussian(color.rgb2hed(patch)[..., 0], 1)
    blobs = measure.label(stain >= filters.threshold_otsu(stain))
    rows, columns = np.nonzero(blobs)
    nearest = np.hypot(rows - LOCAL // 2, columns - LOCAL // 2).argmin()
    mask = blobs == blobs[rows[nearest], columns[nearest]]
    (region,) = measure.regionprops(mask.astype(int))
    inside = patch[mask]
    return [
        *(region[name] for name in _SHAPE), *region.moments_hu[:4], blobs.max(),
        *inside.mean(axis=0), *inside.std(axis=0), *np.percentile(stain[mask], [10, 50, 90]),
        *patch.mean(axis=(0, 1)),
    ]  # fmt: skip


def crimage_features(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Shape and intensity of the thresholded nucleus at each centre, in the manner of CRImage."""
    return np.array([_nucleus_features(patch) for patch in patches.cut(image, xy, LOCAL)])


def neighbour_votes(
    train: pd.DataFrame, labels: np.ndarray, nuclei: pd.DataFrame, n_classes: int
) -> np.ndarray:
    """The vote of the 5 nearest training nuclei in the same image, or else the class shares."""
    shares = np.bincount(labels, minlength=n_classes) / len(labels)
    votes = np.tile(1e-3 * shares, (len(nuclei), 1))
    known = train.groupby("image").indices
    for image, rows in nuclei.groupby("image").indices.items():
        if image in known:
            search = NearestNeighbors(n_neighbors=min(5, len(known[image]))).fit(
                train[["x", "y"]].iloc[known[image]]
            )
            _, nearest = search.kneighbors(nuclei[["x", "y"]].iloc[rows])
            votes[rows] += np.eye(n_classes)[labels[known[image]][nearest]].mean(axis=1)
    return votes / votes.sum(axis=1, keepdims=True)


def fitted(config: Config, data: Dataset, train: pd.DataFrame) -> Classify:
    """The classifier `config.model`, fitted to the nuclei `train`."""
    labels = pd.Index(config.classes).get_indexer(train.label)
    if config.model == "neighbours":
        return lambda nuclei: neighbour_votes(train, labels, nuclei, len(config.classes))
    describe = superpixel_features if config.model == "superpixel" else crimage_features

    def features(nuclei: pd.DataFrame) -> np.ndarray:
        tables = [
            pd.DataFrame(
                describe(data.images[str(image)], group[["x", "y"]].to_numpy()), group.index
            )
            for image, group in nuclei.groupby("image")
        ]
        return pd.concat(tables).loc[nuclei.index].to_numpy()

    classifier = HistGradientBoostingClassifier(random_state=config.seed).fit(
        features(train), labels
    )
    return lambda nuclei: classifier.predict_proba(features(nuclei))
