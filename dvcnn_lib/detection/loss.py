"""The loss of `context`, between a crop's `targets` and the network's logits."""

from typing import Any

from keras import ops

from dvcnn_lib.models.context import CELLS

CENTRE_WEIGHT = 16  # of the centre map's loss, which is a mean over mostly empty cells
LABEL_SMOOTHING = 0.05


def _class_terms(targets: Any, logits: Any) -> tuple[Any, Any, Any]:
    """For each cell: its class, 1 if it has one and 0 if not, and its class logits."""
    n_classes = logits.shape[-1] // CELLS - 1
    label = ops.reshape(targets[..., CELLS:], (-1,))
    known = ops.cast(label >= 0, "float32")
    class_logits = ops.reshape(logits[..., CELLS:], (-1, n_classes))
    return ops.cast(ops.relu(label), "int32"), known, class_logits


def _mean_where(known: Any, values: Any) -> Any:
    return ops.sum(values * known) / ops.maximum(ops.sum(known), 1)


def loss(targets: Any, logits: Any) -> Any:
    """Cross-entropy of the centre map everywhere, and of the class round labelled centres only."""
    label, known, class_logits = _class_terms(targets, logits)
    n_classes = class_logits.shape[-1]
    wanted = ops.one_hot(label, n_classes) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / n_classes
    classes = -ops.sum(wanted * ops.log_softmax(class_logits), axis=-1)
    centres = ops.binary_crossentropy(targets[..., :CELLS], logits[..., :CELLS], from_logits=True)
    return CENTRE_WEIGHT * ops.mean(centres) + _mean_where(known, classes)


def accuracy(targets: Any, logits: Any) -> Any:
    """The share of the labelled cells whose class is right."""
    label, known, class_logits = _class_terms(targets, logits)
    right = ops.equal(ops.argmax(class_logits, axis=-1), label)
    return _mean_where(known, ops.cast(right, "float32"))
