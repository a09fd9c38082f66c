"""Turning the convolutions of an ONNX network into ones on 8-bit integers.

The result is in ONNX's own QDQ form: pairs of QuantizeLinear and DequantizeLinear nodes mark
what may be rounded, and a runtime that knows the form then computes with the integers.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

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

Batch = Sequence[np.ndarray]  # (N, H, W, 3) uint8 for each of the network's inputs


def _batches(graph: GraphProto, images: Sequence[np.ndarray]) -> Iterator[Batch]:
    """Crops from random places, in images that are spread evenly over `images`."""
    sides = [entry.type.tensor_type.shape.dim[1].dim_value or CROP_PX for entry in graph.input]
    random = np.random.default_rng(0)
    for number in np.arange(CALIBRATION_BATCHES) * len(images) // CALIBRATION_BATCHES:
        height, width, _ = images[number].shape
        xy = random.uniform(0, (width, height), (BATCH_PIXELS // max(sides) ** 2, 2))
        yield [patches.cut(images[number], xy, side) for side in sides]


def _convolutions(graph: GraphProto) -> list[NodeProto]:
    """Those that are to work on integers. A node's name is a path with its layer's name in it."""
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    return [node for node in convolutions if HEADS.isdisjoint(node.name.split("/"))]


def _maps_to_round(graph: GraphProto) -> list[str]:
    """The convolutions' inputs, each traced back to the node that computed its values."""
    makers = {output: node for node in graph.node for output in node.output}
    names = set()
    for convolution in _convolutions(graph):
        name = convolution.input[0]
        while makers[name].op_type in KEEP_VALUES:
            name = makers[name].input[0]
        names.add(name)
    return sorted(names)


def _ranges(network: ModelProto, names: list[str], batches: Iterable[Batch]) -> np.ndarray:
    """(maps, 2): the lowest and the highest value that each named map takes, or 0."""
    probe = ModelProto()
    probe.CopyFrom(network)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    run = runtime.compile_onnx(probe.SerializeToString(), "f32")

    lowest, highest = np.zeros((2, len(names)))
    for batch in batches:
        maps = run(batch)
        lowest = np.minimum(lowest, [values.min() for values in maps])
        highest = np.maximum(highest, [values.max() for values in maps])
    return np.column_stack([lowest, highest])


def _constant(graph: GraphProto, name: str, values: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def _round_map(graph: GraphProto, name: str, lowest: float, highest: float) -> None:
    """Let every node that reads the map `name` read it rounded to 256 levels."""
    step = (highest - lowest) / MAP_LEVELS or 1
    levels = [
        _constant(graph, f"{name}/step", np.array(step, np.float32)),
        _constant(graph, f"{name}/zero", np.array(round(-lowest / step), np.uint8)),
    ]
    integers, rounded = f"{name}/integers", f"{name}/rounded"
    for node in graph.node:
        node.input[:] = [rounded if source == name else source for source in node.input]
    after = 1 + next(number for number, node in enumerate(graph.node) if name in node.output)
    graph.node.insert(after, helper.make_node("QuantizeLinear", [name, *levels], [integers]))
    graph.node.insert(
        after + 1, helper.make_node("DequantizeLinear", [integers, *levels], [rounded])
    )


def _round_kernel(graph: GraphProto, tensor: onnx.TensorProto) -> None:
    """Store an (out, in, height, width) kernel as integers, with a step for each output."""
    name, kernel = tensor.name, numpy_helper.to_array(tensor)
    largest = abs(kernel).max(axis=(1, 2, 3))
    steps = np.where(largest > 0, largest / LARGEST_WEIGHT, 1).astype(np.float32)
    integers = np.round(kernel / steps[:, None, None, None]).astype(np.int8)
    graph.initializer.remove(tensor)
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
    names = _maps_to_round(graph)
    ranges = _ranges(network, names, _batches(graph, images))
    for name, (lowest, highest) in zip(names, ranges, strict=True):
        _round_map(graph, name, lowest, highest)

    kernels = {convolution.input[1] for convolution in _convolutions(graph)}
    for tensor in [tensor for tensor in graph.initializer if tensor.name in kernels]:
        _round_kernel(graph, tensor)
    onnx.save(network, file)
