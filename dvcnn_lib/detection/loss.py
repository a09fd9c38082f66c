"""The loss of `context`, between a crop's targets and the network's logits."""

from typing import Any

from keras import ops

from dvcnn_lib.detection.targets import UNKNOWN
from dvcnn_lib.models.architecture import CELLS

CENTRE_WEIGHT = 16  # of the centre map's loss, which is a mean over mostly empty cells
OUTLINE_WEIGHT = 2
LABEL_SMOOTHING = 0.05
NEVER = -1e4  # the logit of a class that is left out of a softmax


def _mean_where(known: Any, values: Any) -> Any:
    known = ops.cast(known, "float32")
    return ops.sum(values * known) / ops.maximum(ops.sum(known), 1)


def _parts(maps: Any, n_classes: int) -> tuple[Any, Any, Any]:
    """The centres, a row of classes for each cell, and the rays, which may be none."""
    first_ray = CELLS * (1 + n_classes)
    classes = ops.reshape(maps[..., CELLS:first_ray], (-1, n_classes))
    return maps[..., :CELLS], classes, maps[..., first_ray:]


def _centre_loss(bumps: Any, logits: Any) -> Any:
    surprise = ops.binary_crossentropy(bumps, logits, from_logits=True)
    return _mean_where(bumps != UNKNOWN, surprise)


def _class_loss(rows: Any, logits: Any) -> Any:
    """Cross-entropy of the label, which may stand for several classes, among the known ones."""
    is_known, is_right = rows != UNKNOWN, rows == 1
    log_p = ops.log_softmax(ops.where(is_known, logits, NEVER))
    of_label = ops.logsumexp(ops.where(is_right, log_p, NEVER), axis=-1)
    known = ops.cast(is_known, "float32")
    of_any = ops.sum(log_p * known, axis=-1) / ops.sum(known, axis=-1)
    surprise = -(1 - LABEL_SMOOTHING) * of_label - LABEL_SMOOTHING * of_any
    return _mean_where(ops.any(is_right, axis=-1), surprise)


def _outline_loss(lengths: Any, log_lengths: Any) -> Any:
    """The relative error of the rays, so that small nuclei count as much as large ones."""
    is_known = lengths > 0
    return _mean_where(is_known, ops.abs(log_lengths - ops.log(ops.where(is_known, lengths, 1))))


def loss(targets: Any, logits: Any, n_classes: int) -> Any:
    """The weighted sum of the three maps' losses, each over the cells whose target is known."""
    bumps, rows, lengths = _parts(ops.cast(targets, "float32"), n_classes)
    centres, classes, rays = _parts(logits, n_classes)
    return (
        CENTRE_WEIGHT * _centre_loss(bumps, centres)
        + _class_loss(rows, classes)
        + OUTLINE_WEIGHT * _outline_loss(lengths, rays)
    )


def accuracy(targets: Any, logits: Any, n_classes: int) -> Any:
    """The share of the labelled cells whose class is right."""
    _, rows, _ = _parts(ops.cast(targets, "float32"), n_classes)
    _, classes, _ = _parts(logits, n_classes)
    chosen = ops.one_hot(ops.argmax(classes, axis=-1), n_classes)
    is_right = ops.cast(rows == 1, "float32")
    return _mean_where(ops.any(rows == 1, axis=-1), ops.sum(chosen * is_right, axis=-1))
