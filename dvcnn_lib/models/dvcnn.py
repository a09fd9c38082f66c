"""The paper's network (its section 2): two branches, each ending in a multi-crop module."""

import keras
from keras import KerasTensor, layers, ops

from dvcnn_lib.models.architecture import VIEWS, Architecture, Box, regions
from dvcnn_lib.models.normalization import BatchNorm


def trunk(patch: KerasTensor, arch: Architecture) -> KerasTensor:
    """RGB patches, 0 to 255 -> the feature map P. Convolution, ReLU, normalisation."""
    x = layers.Rescaling(1 / 128, -1, name="rescale")(patch)
    for i, width in enumerate(arch.widths, start=1):
        x = layers.Conv2D(width, 3, padding="same", activation="relu", name=f"conv{i}")(x)
        x = BatchNorm(momentum=arch.momentum, name=f"norm{i}")(x)
        if i % 2 == 0:
            x = layers.MaxPooling2D(2, strides=2, name=f"pool{i // 2}")(x)
    return x


class Crop(layers.Layer):
    """One square region of a map. Splitting has a much cheaper gradient than slicing."""

    def __init__(self, box: Box, name: str) -> None:
        super().__init__(name=name)
        self.box = box

    def call(self, x: KerasTensor) -> KerasTensor:
        top, left, side = self.box
        for axis, start in (1, top), (2, left):
            if side < x.shape[axis]:
                x = ops.split(x, [start, start + side], axis)[1]
        return x


def multi_crop(p: KerasTensor, boxes: dict[str, Box], arch: Architecture) -> KerasTensor:
    """P -> Z. Each region gets a head: convolution, normalisation, ReLU, average pooling."""
    features: list[KerasTensor] = []
    for name, box in boxes.items():
        if not (arch.share_heads and features):
            conv = layers.Conv2D(
                arch.head_width, 3, padding="same", use_bias=False, name=f"conv_{name}"
            )
        x = conv(Crop(box, name=f"crop_{name}")(p))
        x = BatchNorm(momentum=arch.momentum, name=f"norm_{name}")(x)
        x = layers.ReLU(name=f"relu_{name}")(x)
        features.append(layers.GlobalAveragePooling2D(name=f"F_{name}")(x))
    return layers.Concatenate(name="Z")(features)  # equation 1


def scores(z: KerasTensor, n_classes: int) -> KerasTensor:
    """Z -> class probabilities, always in float32."""
    return layers.Dense(n_classes, "softmax", dtype="float32", name="scores")(z)  # equation 2


def branch(name: str, n_classes: int, arch: Architecture = Architecture()) -> keras.Model:
    """One view: `local` or `global`, with `-mc` for the multi-crop module.

    `global-uncropped` is a control with the module's five heads, each on the whole of P.
    """
    (size,) = VIEWS[name]
    patch = keras.Input((size, size, 3), name=f"patch{size}")
    p = trunk(patch, arch)
    boxes = regions(p.shape[1], arch.crop_of)
    if name.endswith("-mc"):
        z = multi_crop(p, boxes, arch)
    elif name.endswith("-uncropped"):
        z = multi_crop(p, dict.fromkeys(boxes, boxes["P"]), arch)
    elif arch.plain_head:
        z = multi_crop(p, {"P": boxes["P"]}, arch)
    else:
        z = layers.GlobalAveragePooling2D(name="Z")(p)
    return keras.Model(patch, scores(z, n_classes), name=name)


def dual(local: keras.Model, global_: keras.Model, fusion: str = "mean") -> keras.Model:
    """Join two branches, whose weights it shares: [27 px, 36 px] patches -> probabilities."""
    branches = local, global_
    patches = [keras.Input(b.input_shape[1:], name=b.inputs[0].name) for b in branches]
    if fusion == "mean":
        fused = layers.Average(dtype="float32", name="fuse")(
            [local(patches[0]), global_(patches[1])]
        )
    else:
        bodies = [keras.Model(b.input, b.get_layer("Z").output, name=b.name) for b in branches]
        z = layers.Concatenate(name="Z")([bodies[0](patches[0]), bodies[1](patches[1])])
        fused = scores(z, local.output_shape[-1])
    return keras.Model(patches, fused, name="dual")
