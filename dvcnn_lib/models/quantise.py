"""Turning the convolutions of an ONNX network into ones on 8-bit integers.

The result is in ONNX's own QDQ form: pairs of QuantizeLinear and DequantizeLinear nodes mark
what may be rounded, and a runtime that knows the form then computes with the integers.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from dvcnn_lib.data import patches
from dvcnn_lib.models import runtime

MAP_LEVELS = 255
# Seven bits. Without VNNI, a processor adds pairs of products in 16 bits, and 8 would overflow.
LARGEST_WEIGHT = 63
HEADS = {"centres", "scores", "rays"}  # the last layers stay in float32
KEEP_VALUES = {"MaxPool", "Slice", "Transpose"}  # these only move or pick numbers
CROP_PX = 128  # for a network that takes any size
CALIBRATION_BATCHES = 96
BATCH_PIXELS = CROP_PX**2

type Batch = Sequence[np.ndarray]  # (N, H, W, 3) uint8 for each of the network's inputs


class Rounding(NamedTuple):
    """How a map is rounded to 256 levels."""

    step: float  # between two levels
    zero: int  # the level that stands for 0
    shift: np.ndarray  # (channels,) the mean error that this gives


def _batches(graph: GraphProto, images: Sequence[np.ndarray]) -> Iterator[Batch]:
    """Crops from random places, in images that are spread evenly over `images`."""
    sides = [entry.type.tensor_type.shape.dim[1].dim_value or CROP_PX for entry in graph.input]
    random = np.random.default_rng(0)
    for number in range(CALIBRATION_BATCHES):
        image = images[number * len(images) // CALIBRATION_BATCHES]
        height, width, _ = image.shape
        xy = random.uniform(0, (width, height), (BATCH_PIXELS // max(sides) ** 2, 2))
        batch = [patches.cut(image, xy, side) for side in sides]
        for crops in batch:
            crops[0, 0, 0], crops[0, 0, -1] = 0, 255  # so that no colour lies beyond the levels
        yield batch


def _convolutions(graph: GraphProto) -> list[NodeProto]:
    """Those that are to work on integers. A node's name is a path with its layer's name in it."""
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    return [node for node in convolutions if HEADS.isdisjoint(node.name.split("/"))]


def _origin(graph: GraphProto, name: str) -> str:
    """The map in which the values of the map `name` were computed."""
    maker = next(node for node in graph.node if name in node.output)
    return _origin(graph, maker.input[0]) if maker.op_type in KEEP_VALUES else name


def _calibrate(network: ModelProto, batches: list[Batch]) -> dict[str, Rounding]:
    """The rounding of each map that a convolution reads. Maps of one origin share their levels."""
    names = sorted({convolution.input[0] for convolution in _convolutions(network.graph)})
    origins = np.array([_origin(network.graph, name) for name in names])
    probe = ModelProto()
    probe.CopyFrom(network)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    maps_of = runtime.compile_onnx(probe.SerializeToString())  # each is (N, channels, H, W)

    extremes = np.array([[(m.min(), m.max()) for m in maps_of(batch)] for batch in batches])
    lowest = np.array([extremes[:, origins == origin].min(initial=0) for origin in origins])
    highest = np.array([extremes[:, origins == origin].max(initial=0) for origin in origins])
    steps = np.where(highest > lowest, (highest - lowest) / MAP_LEVELS, 1)

    errors = [list(map(_mean_error, maps_of(batch), steps)) for batch in batches]
    roundings = {}
    for number, name in enumerate(names):
        shift = np.mean([of_batch[number] for of_batch in errors], axis=0)
        roundings[name] = Rounding(steps[number], round(-lowest[number] / steps[number]), shift)
    return roundings


def _mean_error(values: np.ndarray, step: float) -> np.ndarray:
    return np.mean(np.round(values / step) * step - values, axis=(0, 2, 3))


def _constant(graph: GraphProto, name: str, values: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def _round_map(graph: GraphProto, name: str, rounding: Rounding) -> None:
    """Let every node that reads the map `name` read it rounded."""
    levels = [
        _constant(graph, f"{name}/step", np.array(rounding.step, np.float32)),
        _constant(graph, f"{name}/zero", np.array(rounding.zero, np.uint8)),
    ]
    integers, rounded = f"{name}/integers", f"{name}/rounded"
    for node in graph.node:
        node.input[:] = [rounded if source == name else source for source in node.input]
    maker = next(number for number, node in enumerate(graph.node) if name in node.output)
    to_integers = helper.make_node("QuantizeLinear", [name, *levels], [integers])
    from_integers = helper.make_node("DequantizeLinear", [integers, *levels], [rounded])
    graph.node.insert(maker + 1, to_integers)
    graph.node.insert(maker + 2, from_integers)


def _round_weights(graph: GraphProto, convolution: NodeProto, shift: np.ndarray) -> None:
    """Give a convolution a kernel of integers, and a bias that undoes the `shift` of its input."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    kernel, *bias = (numpy_helper.to_array(constants[name]) for name in convolution.input[1:])
    rows = kernel.reshape(len(kernel), -1)  # one for each output channel, with its own step
    largest = abs(rows).max(axis=1)
    steps = np.where(largest > 0, largest / LARGEST_WEIGHT, 1).astype(np.float32)
    # Rounding running sums passes each weight's error to its neighbour, whose input is similar.
    sums = np.cumsum(rows / steps[:, None], axis=1, dtype=float)
    integers = np.diff(sums.round(), prepend=0).reshape(kernel.shape).astype(np.int8)
    corrected = sum(bias) - kernel.sum(axis=(2, 3)) @ shift

    name = f"{convolution.name}/kernel"
    convolution.input[1:] = [name, _constant(graph, f"{name}/bias", corrected.astype(np.float32))]
    inputs = [
        _constant(graph, f"{name}/integers", integers),
        _constant(graph, f"{name}/step", steps),
        _constant(graph, f"{name}/zero", np.zeros(len(steps), np.int8)),
    ]
    graph.node.insert(0, helper.make_node("DequantizeLinear", inputs, [name], axis=0))


def quantise(file: Path, images: Sequence[np.ndarray]) -> None:
    """Rewrite the ONNX `file`. Each map's levels span the values that it takes on `images`.

    The images are (height, width, 3) uint8, at the model's scale.
    """
    network = onnx.load(file)
    graph = network.graph
    roundings = _calibrate(network, list(_batches(graph, images)))
    for convolution in _convolutions(graph):
        _round_weights(graph, convolution, roundings[convolution.input[0]].shift)
    by_origin = {_origin(graph, name): rounding for name, rounding in roundings.items()}
    for origin, rounding in by_origin.items():
        _round_map(graph, origin, rounding)

    in_use = {name for node in graph.node for name in node.input}
    for unused in [tensor for tensor in graph.initializer if tensor.name not in in_use]:
        graph.initializer.remove(unused)
    onnx.save(network, file)
