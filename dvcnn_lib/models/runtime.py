"""Running a saved model on a processor, through OpenVINO.

It starts in a fraction of TensorFlow's time, folds the normalisation layers into the
convolutions, and computes in bfloat16 where the processor has it.
"""

import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from dvcnn_lib.models.architecture import VIEWS
from dvcnn_lib.models.store import Saved

# OpenVINO's model converter reports each import to its makers. We don't use it, so keep it out.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
from openvino import opset13 as ops  # noqa: E402

Node = Any
Network = Callable[..., np.ndarray]  # one (N, H, W, 3) uint8 array per input -> float32 output


def _channels(values: Any) -> np.ndarray:
    return np.reshape(values, (1, -1, 1, 1)).astype(np.float32)


def _layer(step: dict[str, Any], inputs: list[Node], weights: list[np.ndarray]) -> Node:
    """One Keras layer, on (N, C, H, W) maps."""
    x, pad = inputs[0], "same_upper" if step.get("padding") == "same" else "valid"
    match step["layer"]:
        case "Rescaling":
            return x * _channels(step["scale"]) + _channels(step["offset"])
        case "Conv2D":
            kernel = weights[0].transpose(3, 2, 0, 1).copy()
            x = ops.convolution(x, kernel, step["strides"], [0, 0], [0, 0], [1, 1], pad)
            x = x + _channels(weights[1]) if weights[1:] else x
            return ops.relu(x) if step["activation"] == "relu" else x
        case "BatchNorm":
            gamma, beta, mean, variance = weights
            scale = gamma / np.sqrt(variance + step["epsilon"])
            return x * _channels(scale) + _channels(beta - mean * scale)
        case "ZeroPadding2D":
            before, after = np.transpose([(0, 0), (0, 0), *step["padding"]]).tolist()
            return ops.pad(x, before, after, "constant")
        case "ReLU":
            return ops.relu(x)
        case "MaxPooling2D":
            return ops.max_pool(
                x, step["strides"], [1, 1], [0, 0], [0, 0], step["pool_size"], auto_pad=pad
            ).output(0)
        case "UpSampling2D":
            factors, axes = np.float32(step["size"]), np.array([2, 3])
            return ops.interpolate(x, factors, "nearest", "scales", axes=axes)
        case "Crop":
            top, left, side = step["box"]
            return ops.slice(x, [top, left], [top + side, left + side], [1, 1], [2, 3])
        case "GlobalAveragePooling2D":
            return ops.reduce_mean(x, [2, 3])
        case "Concatenate":
            return ops.concat(inputs, 1)
        case "Dense":
            return ops.softmax(ops.matmul(x, weights[0], False, False) + weights[1], 1)
        case "Add":
            return reduce(ops.add, inputs)
        case "Average":
            return reduce(ops.add, inputs) * np.array([1 / len(inputs)], np.float32)
    raise ValueError(f"Unknown layer {step['layer']}")


def compile_network(saved: Saved, precision: str | None = None) -> Network:
    """The model as a function, for one thread at a time. `precision` is `bf16` or `f32`."""
    sides = (-1,) if saved.finds_nuclei else VIEWS[saved.card["network"]]
    parameters = [ops.parameter([-1, side, side, 3], np.uint8) for side in sides]
    nodes = {
        f"input{i}": ops.transpose(ops.convert(p, np.float32), [0, 3, 1, 2])
        for i, p in enumerate(parameters)
    }
    for step in saved.card["graph"]:
        weights = [saved.weights[name] for name in step["weights"]]
        last = nodes[step["name"]] = _layer(step, [nodes[name] for name in step["inputs"]], weights)
    output = ops.transpose(last, [0, 2, 3, 1]) if saved.finds_nuclei else last

    core = openvino.Core()
    native = "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
    options = {"INFERENCE_PRECISION_HINT": precision or native, "ENABLE_CPU_PINNING": False}
    request = core.compile_model(
        openvino.Model([output], parameters), "CPU", options
    ).create_infer_request()
    return lambda *batches: request.infer([np.ascontiguousarray(batch) for batch in batches])[0]
