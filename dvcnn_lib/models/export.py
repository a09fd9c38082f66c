"""Between a Keras model and a saved one."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from dvcnn_lib.files import atomic, write_json
from dvcnn_lib.models import context, dvcnn, quantise, store, to_onnx
from dvcnn_lib.models.architecture import Architecture


def _named_weights(model: keras.Model, prefix: str = "") -> Iterator[tuple[str, keras.Variable]]:
    """Each weight with its name in `weights.npz`, such as `local-mc/conv1/kernel`."""
    for layer in model.layers:
        path = f"{prefix}{layer.name}/"
        if isinstance(layer, keras.Model):
            yield from _named_weights(layer, path)
        else:
            yield from ((path + weight.name, weight) for weight in layer.weights)


def rebuild(
    saved: store.Saved, classes: list[str] | None = None, side: int | None = None
) -> keras.Model:
    """The Keras model of a saved one, to look into or to train further.

    Args:
        saved: What `store.load` gives.
        classes: If these are not the saved model's, its last layer starts afresh for them.
        side: For `context`, the fixed side in pixels that training needs. None takes any size.
    """
    classes = classes or saved.classes
    if saved.finds_nuclei:
        model = context.context(len(classes), side, saved.outlines_nuclei)
    else:
        model = dvcnn.untrained_dual(len(classes), Architecture(**saved.card["architecture"]))
    for name, weight in _named_weights(model):
        in_last_layer = "scores" in name.split("/")
        if classes == saved.classes or not in_last_layer:
            weight.assign(saved.weights[name])
    return model


def save(
    model: keras.Model, card: dict[str, Any], folder: Path, calibration: Sequence[np.ndarray] = ()
) -> store.Saved:
    """Write a trained `context` or `dual` into `folder`, with a card of `store.CARD_FIELDS`.

    Kernels are kept in float16, which halves the files. The card arrives last, so a folder with
    a card is whole.

    `calibration` is images of tissue like the training images: (height, width, 3) uint8, at the
    model's scale. With them the network is saved in 8-bit integers, and without them in float32.
    """
    arrays: dict[str, Any] = {}
    for name, weight in _named_weights(model):
        is_kernel = weight.ndim == 4
        arrays[name] = weight.numpy().astype(np.float16 if is_kernel else np.float32)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        np.savez(draft / store.WEIGHTS, **arrays)
        write_json(draft / store.CARD, card | {"format_version": store.FORMAT_VERSION})
        to_onnx.convert(draft, draft / store.NETWORK)
        if len(calibration):
            quantise.quantise(draft / store.NETWORK, calibration)
        for name in (store.WEIGHTS, store.NETWORK, store.CARD):
            with atomic(folder / name) as target:
                target.write_bytes((draft / name).read_bytes())
    return store.load(folder)
