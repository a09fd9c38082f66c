"""The paper's network (its section 2): two branches, each ending in a multi-crop module.

As in the paper, P is the last feature map of a branch, and Z is the vector that it classifies.
"""

import keras
from keras import KerasTensor, layers, ops

from dvcnn_lib.errors import InputError
from dvcnn_lib.models.architecture import GLOBAL, LOCAL, Architecture, Square, regions
from dvcnn_lib.models.normalization import BatchNorm

#: The side in pixels of the patch that each kind of branch takes.
BRANCHES = {
    "local": LOCAL,
    "local-mc": LOCAL,
    "global": GLOBAL,
    "global-mc": GLOBAL,
    "global-uncropped": GLOBAL,
}


def trunk(patch: KerasTensor, arch: Architecture) -> KerasTensor:
    """(N, side, side, 3) RGB patches, from 0 to 255 -> the feature map P."""
    x = layers.Rescaling(1 / 128, offset=-1, name="rescale")(patch)
    for i, width in enumerate(arch.widths, start=1):
        x = layers.Conv2D(width, 3, padding="same", activation="relu", name=f"conv{i}")(x)
        x = BatchNorm(momentum=arch.momentum, name=f"norm{i}")(x)
        if i % 2 == 0:
            x = layers.MaxPooling2D(2, strides=2, name=f"pool{i // 2}")(x)
    return x


class Crop(layers.Layer):
    """`p[:, top : top + side, left : left + side]`, by splitting, whose gradient is far cheaper."""

    def __init__(self, square: Square, name: str) -> None:
        super().__init__(name=name)
        self.top, self.left, self.side = square

    def call(self, p: KerasTensor) -> KerasTensor:
        if self.side == p.shape[1]:
            return p
        _, rows, _ = ops.split(p, [self.top, self.top + self.side], axis=1)
        _, square, _ = ops.split(rows, [self.left, self.left + self.side], axis=2)
        return square

    def get_config(self) -> dict[str, object]:
        return {"square": [self.top, self.left, self.side], "name": self.name}


def multi_crop(p: KerasTensor, boxes: dict[str, Square], arch: Architecture) -> KerasTensor:
    """The map P -> Z, (N, regions x head width). Each region in `boxes` gets a head."""
    features = []
    convolution = None
    for name, square in boxes.items():
        if convolution is None or not arch.share_heads:
            convolution = layers.Conv2D(
                arch.head_width, 3, padding="same", use_bias=False, name=f"conv_{name}"
            )
        x = Crop(square, name=f"crop_{name}")(p)
        x = convolution(x)
        x = BatchNorm(momentum=arch.momentum, name=f"norm_{name}")(x)
        x = layers.ReLU(name=f"relu_{name}")(x)
        features.append(layers.GlobalAveragePooling2D(name=f"F_{name}")(x))
    return layers.Concatenate(name="Z")(features)  # equation 1


def softmax_layer(z: KerasTensor, n_classes: int) -> KerasTensor:
    """(N, features) -> (N, classes) probabilities, always in float32."""
    return layers.Dense(n_classes, "softmax", dtype="float32", name="scores")(z)  # equation 2


def branch(name: str, n_classes: int, arch: Architecture = Architecture()) -> keras.Model:
    """One view's untrained network: (N, side, side, 3) patches -> (N, classes) probabilities.

    Args:
        name: `local` (27 px) or `global` (36 px), with `-mc` for the multi-crop module.
            `global-uncropped` is a control with the module's five heads, each on the whole of P.
        n_classes: The number of classes.
        arch: The choices that the paper leaves open.
    """
    side = BRANCHES[name]
    poolings = len(arch.widths) // 2
    if side < 2**poolings:
        raise InputError(f"{poolings} poolings leave nothing of {side} px. Give fewer widths.")

    patch = keras.Input((side, side, 3), name=f"patch{side}")
    p = trunk(patch, arch)
    squares = regions(p.shape[1], arch.crop_of, arch.crop_fraction)
    if name.endswith("-mc"):
        z = multi_crop(p, squares, arch)
    elif name.endswith("-uncropped"):
        z = multi_crop(p, dict.fromkeys(squares, squares["P"]), arch)
    elif arch.plain_head:
        z = multi_crop(p, {"P": squares["P"]}, arch)
    else:
        z = layers.GlobalAveragePooling2D(name="Z")(p)
    return keras.Model(patch, softmax_layer(z, n_classes), name=name)


def _up_to_z(network: keras.Model) -> keras.Model:
    return keras.Model(network.input, network.get_layer("Z").output, name=network.name)


def dual(local: keras.Model, global_: keras.Model, fusion: str = "mean") -> keras.Model:
    """Join two branches, whose weights it shares: [27 px, 36 px] patches -> probabilities.

    `fusion` is `mean`, of the branches' probabilities, or `concatenate`, of their features Z.
    """
    small = keras.Input(local.input_shape[1:], name=local.inputs[0].name)
    large = keras.Input(global_.input_shape[1:], name=global_.inputs[0].name)
    if fusion == "mean":
        fused = layers.Average(dtype="float32", name="fuse")([local(small), global_(large)])
    else:
        z = layers.Concatenate(name="Z")([_up_to_z(local)(small), _up_to_z(global_)(large)])
        fused = softmax_layer(z, n_classes=local.output_shape[-1])
    return keras.Model([small, large], fused, name="dual")


def untrained_dual(n_classes: int, arch: Architecture = Architecture()) -> keras.Model:
    """`dual` of two new branches."""
    local = branch("local-mc", n_classes, arch)
    global_ = branch("global-mc", n_classes, arch)
    return dual(local, global_, arch.fusion)
