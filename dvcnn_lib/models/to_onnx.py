"""Exporting a saved model's network to ONNX, with Keras's own exporter.

The exporter runs in a process of its own, on TensorFlow. So it also serves a caller that trains
on JAX, and one that predicts and has loaded no framework.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic
from dvcnn_lib.models import store


def convert(folder: Path, file: Path) -> None:
    """Write the network of the card and weights in `folder` to the ONNX `file`."""
    settings = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    with atomic(file) as scratch:
        command = [sys.executable, "-m", __name__, str(folder), str(scratch)]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            raise InputError(f"The model in {folder} could not be exported to ONNX: {reason}")


def _enlarge(layer: Any, maps: Any) -> Any:
    import tensorflow as tf

    return tf.raw_ops.ResizeNearestNeighbor(images=maps, size=tf.shape(maps)[1:3] * layer.size)


def _crop(layer: Any, maps: Any) -> Any:
    return maps[:, layer.top : layer.top + layer.side, layer.left : layer.left + layer.side]


def _export(folder: Path, file: Path) -> None:
    import keras

    from dvcnn_lib.models.dvcnn import Crop
    from dvcnn_lib.models.export import rebuild

    # The same functions, as one ONNX node each. As written for training, they become many.
    keras.layers.UpSampling2D.call = _enlarge
    Crop.call = _crop  # type: ignore[method-assign, assignment]

    model = rebuild(store.load(folder))
    pixels = [keras.InputSpec(shape=x.shape, dtype="uint8", name=x.name) for x in model.inputs]
    signature = [pixels] if len(pixels) > 1 else pixels
    model(model.input)  # Keras exports only a called model
    model.export(str(file), format="onnx", verbose=False, input_signature=signature)


if __name__ == "__main__":
    _export(Path(sys.argv[1]), Path(sys.argv[2]))
