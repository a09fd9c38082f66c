"""Exporting a saved model's network to ONNX, with Keras's own exporter.

The exporter runs in a process of its own, on TensorFlow. So it also serves a caller that trains
on JAX, and one that predicts and has loaded no framework.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic
from dvcnn_lib.models import store

LARGE_KERNEL = 100_000  # weights; kernels this large are nine tenths of `context`


def convert(folder: Path, file: Path) -> None:
    """Write the network of the card and weights in `folder` to the ONNX `file`."""
    settings = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    with atomic(file) as scratch:
        command = [sys.executable, "-m", __name__, str(folder), str(scratch)]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            raise InputError(f"The model in {folder} could not be exported to ONNX: {reason}")


def _store_large_kernels_in_float16(graph: Any) -> None:
    """Halve the file. Each such kernel is cast back to float32 as the network is loaded."""
    from onnx import TensorProto, helper, numpy_helper

    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.size >= LARGE_KERNEL:
            stored = f"{tensor.name}/float16"
            cast = helper.make_node("Cast", [stored], [tensor.name], to=TensorProto.FLOAT)
            graph.node.insert(0, cast)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), stored))


def _export(folder: Path, file: Path) -> None:
    import keras
    import onnx

    from dvcnn_lib.models.export import rebuild

    model = rebuild(store.load(folder))
    pixels = [keras.InputSpec(shape=x.shape, dtype="uint8", name=x.name) for x in model.inputs]
    signature = [pixels] if len(pixels) > 1 else pixels
    model(model.input)  # Keras exports only a called model
    model.export(str(file), format="onnx", verbose=False, input_signature=signature)

    network = onnx.load(file, format="protobuf")
    _store_large_kernels_in_float16(network.graph)
    onnx.save(network, file, format="protobuf")


if __name__ == "__main__":
    _export(Path(sys.argv[1]), Path(sys.argv[2]))
