"""Running a saved model's ONNX file on a processor, through OpenVINO.

It starts in a fraction of TensorFlow's time, and computes with 8-bit integers where the file
allows it. ONNX Runtime runs the same files, but took a third longer.
"""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from dvcnn_lib.errors import InputError
from dvcnn_lib.models import store, to_onnx

# OpenVINO reports each import to its makers, unless its statistics package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

log = logging.getLogger("dvcnn")

OPTIONS = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
BATCH_SIZE = 32  # patches
MAP_AXES = 4  # N, H, W and channels
CHANNELS_FIRST = [0, 3, 1, 2]

type Arrays = Sequence[np.ndarray]
type Network = Callable[..., np.ndarray]  # one (N, H, W, 3) uint8 array per input -> float32 output


def network_file(saved: store.Saved) -> Path:
    """The model's ONNX file. Format 1 has none, so it is exported once, into the user's cache."""
    if saved.card["format_version"] > 1:
        return saved.folder / store.NETWORK
    file = user_cache_path("dvcnn-models") / f"{saved.digest}.onnx"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):  # a cluster's workers all get here at once
        if not file.exists():
            log.info("Exporting the model in %s, which is needed only once.", saved.folder)
            to_onnx.convert(saved.folder, file)
    return file


def compile_onnx(content: bytes, reuses_output: bool = False) -> Callable[[Arrays], Arrays]:
    """An ONNX file's `content` as a function from all of its inputs to all of its outputs."""
    core = openvino.Core()
    model = core.read_model(content)
    # Moving the channels to the end takes an eighth of the time of `context`. So that step is
    # undone here, and NumPy does it for nothing.
    editor = openvino.preprocess.PrePostProcessor(model)
    for number, output in enumerate(model.outputs):
        if len(output.partial_shape) == MAP_AXES:
            editor.output(number).postprocess().convert_layout(CHANNELS_FIRST)
    request = core.compile_model(editor.build(), "CPU", OPTIONS).create_infer_request()

    def run(inputs: Arrays) -> Arrays:
        contiguous = [np.ascontiguousarray(array) for array in inputs]
        outputs = request.infer(contiguous, share_inputs=True, share_outputs=reuses_output)
        return [np.moveaxis(output, 1, -1) for output in outputs.to_tuple()]

    return run


def _compile_for_patches(content: bytes) -> Network:
    """Small batches do not divide well between cores, so each core takes batches of its own."""
    core = openvino.Core()
    options = OPTIONS | {"NUM_STREAMS": str(os.cpu_count())}
    queue = openvino.AsyncInferQueue(core.compile_model(core.read_model(content), "CPU", options))

    def keep(request: openvino.InferRequest, rows: np.ndarray) -> None:
        rows[:] = request.get_output_tensor().data

    queue.set_callback(keep)
    n_classes = queue[0].model_outputs[0].partial_shape[1].get_length()

    def run(*views: np.ndarray) -> np.ndarray:
        probabilities = np.empty((len(views[0]), n_classes), np.float32)
        for start in range(0, len(probabilities), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            batch = [np.ascontiguousarray(view[rows]) for view in views]
            queue.start_async(batch, probabilities[rows])
        queue.wait_all()
        return probabilities

    return run


def compile_network(saved: store.Saved, reuses_output: bool = False) -> Network:
    """The model as a function, for one thread at a time. A call uses every core.

    With `reuses_output`, each call of `context` overwrites the array that the last one returned.
    That spares a copy, which for a tile of a slide is 160 MB.
    """
    file = network_file(saved)
    try:
        if not saved.finds_nuclei:
            return _compile_for_patches(file.read_bytes())
        run = compile_onnx(file.read_bytes(), reuses_output)
    except (OSError, RuntimeError) as error:
        raise InputError(f"The model is damaged: {file} is missing or unreadable.") from error
    return lambda *batches: run(batches)[0]
