"""Between a Keras model and a saved one, whose card lists its layers for `runtime`."""

from collections.abc import Iterator
from typing import Any

import keras

from dvcnn_lib.models import context, dvcnn
from dvcnn_lib.models.architecture import Architecture
from dvcnn_lib.models.store import Saved

_OPTIONS = (
    "activation",
    "strides",
    "padding",
    "pool_size",
    "size",
    "epsilon",
    "scale",
    "offset",
    "box",
)


def _walk(
    model: keras.Model, inputs: list[str], prefix: str = ""
) -> Iterator[tuple[str, keras.Layer, list[str]]]:
    """The name, layer and input names of each step, through nested models too."""
    made = {tensor.name: name for tensor, name in zip(model.inputs, inputs, strict=True)}
    for entry in model.get_config()["layers"]:
        layer = model.get_layer(entry["name"])
        for call in entry["inbound_nodes"]:
            (tensors,) = call["args"]
            tensors = tensors if isinstance(tensors, list) else [tensors]
            sources = [made[tensor["config"]["keras_history"][0]] for tensor in tensors]
            name = prefix + layer.name
            nested = isinstance(layer, keras.Model)
            steps = list(_walk(layer, sources, f"{name}/")) if nested else [(name, layer, sources)]
            made[layer.name] = steps[-1][0]
            yield from steps


def _steps(model: keras.Model) -> Iterator[tuple[str, keras.Layer, list[str]]]:
    return _walk(model, [f"input{i}" for i in range(len(model.inputs))])


def export(model: keras.Model, card: dict[str, Any]) -> Saved:
    """A trained model with its `card`, ready to save or to run."""
    graph = []
    weights: dict[str, Any] = {}
    for name, layer, inputs in _steps(model):
        own = {f"{name}/{weight.name}": weight.numpy() for weight in layer.weights}
        options = {key: value for key, value in layer.get_config().items() if key in _OPTIONS}
        graph.append(
            {"name": name, "layer": type(layer).__name__, "inputs": inputs, "weights": list(own)}
            | options
        )
        weights |= own
    return Saved(card | {"graph": graph}, weights)


def build(
    network: str, n_classes: int, architecture: Architecture, side: int | None = None
) -> keras.Model:
    """An untrained `context` (for images of `side`, or of any size) or `dual`."""
    if network == "context":
        return context.context(n_classes, side)
    local, global_ = (
        dvcnn.branch(name, n_classes, architecture) for name in ("local-mc", "global-mc")
    )
    return dvcnn.dual(local, global_, architecture.fusion)


def rebuild(saved: Saved, classes: list[str] | None = None, side: int | None = None) -> keras.Model:
    """The Keras model of a saved one. With other `classes`, its last layer starts afresh."""
    classes = classes or saved.classes
    architecture = Architecture(**saved.card["architecture"])
    model = build(saved.card["network"], len(classes), architecture, side)
    for name, layer, _ in _steps(model):
        for weight in layer.weights if layer.name != "scores" or classes == saved.classes else ():
            weight.assign(saved.weights[f"{name}/{weight.name}"])
    return model
