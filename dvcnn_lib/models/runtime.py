"""Running a saved model's ONNX file on a processor, through OpenVINO.

It starts in a fraction of TensorFlow's time, and computes in bfloat16 where the processor has it.
"""

import logging
import sys
from collections.abc import Callable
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

Network = Callable[..., np.ndarray]  # one (N, H, W, 3) uint8 array per input -> float32 output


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


def compile_network(saved: store.Saved, precision: str | None = None) -> Network:
    """The model as a function, for one thread at a time.

    `precision` is `bf16` or `f32`. By default it is the faster one on this processor.
    """
    core = openvino.Core()
    if precision is None:
        has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = "bf16" if has_bfloat16 else "f32"
    file = network_file(saved)
    try:
        model = core.read_model(file)
    except RuntimeError as error:
        raise InputError(f"The model is damaged: {file} is missing or unreadable.") from error
    options = {"INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
    request = core.compile_model(model, "CPU", options).create_infer_request()

    def network(*batches: np.ndarray) -> np.ndarray:
        return request.infer([np.ascontiguousarray(batch) for batch in batches])[0]

    return network
