"""`context`, our extension: one pass over an image gives maps of centres, classes and outlines.

The encoder is the first three stages of a ResNet, with PyTorch's layer names. A light decoder
brings its wide view back to every fourth pixel, where the heads each predict 2 x 2 cells of 2 px.
"""

import keras
from keras import KerasTensor, layers

from dvcnn_lib.models.architecture import CELLS, ENCODER_BLOCKS, RAYS
from dvcnn_lib.models.normalization import BatchNorm
from dvcnn_lib.models.pretrained import imagenet_scaling

ENCODER_WIDTHS = (64, 128, 256)  # at every 4th, 8th and 16th pixel
DECODER_WIDTH = 64
RARE_LOGIT = -3.0  # few cells hold a centre, so the centre map starts near 0.05
USUAL_LOG_RAY = 1.8  # a nucleus's radius is about 6 px


def _convolution(
    x: KerasTensor, width: int, size: int, stride: int, name: str, norm_name: str
) -> KerasTensor:
    """A convolution and its normalisation."""
    padding = "same"
    if size == 3 and stride == 2:  # centre it on the pixel that the shortcut takes, as PyTorch does
        x = layers.ZeroPadding2D(((1, 0), (1, 0)))(x)
        padding = "valid"
    x = layers.Conv2D(width, size, stride, padding, use_bias=False, name=name)(x)
    return BatchNorm(momentum=0.97, epsilon=1e-5, name=norm_name)(x)


def _residual_block(x: KerasTensor, width: int, name: str) -> KerasTensor:
    stride = width // x.shape[-1]  # the map is halved where the channels are doubled
    y = _convolution(x, width, 3, stride, f"{name}_conv1", f"{name}_bn1")
    y = layers.ReLU()(y)
    y = _convolution(y, width, 3, 1, f"{name}_conv2", f"{name}_bn2")
    if stride > 1:
        x = _convolution(x, width, 1, stride, f"{name}_downsample_0", f"{name}_downsample_1")
    return layers.ReLU()(layers.Add()([y, x]))


def _encode(image: KerasTensor, encoder: str) -> list[KerasTensor]:
    """The maps at every 2nd, 4th, 8th and 16th pixel."""
    x = imagenet_scaling()(image)
    x = _convolution(x, ENCODER_WIDTHS[0], 7, 2, "conv1", "bn1")
    x = layers.ReLU()(x)
    maps = [x]
    x = layers.MaxPooling2D(3, 2, "same")(x)
    stages = zip(ENCODER_WIDTHS, ENCODER_BLOCKS[encoder], strict=True)
    for stage, (width, n_blocks) in enumerate(stages, start=1):
        for block in range(n_blocks):
            x = _residual_block(x, width, f"layer{stage}_{block}")
        maps.append(x)
    return maps


def _merge(maps: list[KerasTensor], name: str) -> KerasTensor:
    x = layers.Add()(maps)
    x = _convolution(x, DECODER_WIDTH, 3, 1, name, f"{name}_norm")
    return layers.ReLU()(x)


def context(
    n_classes: int, side: int | None = None, outlines: bool = False, encoder: str = "resnet18"
) -> keras.Model:
    """The untrained network: (N, H, W, 3) RGB -> (N, H/4, W/4, 4 + 4 * n_classes) logits.

    H and W are multiples of 16. Training needs a fixed `side` in pixels, and None takes any size.
    With `outlines`, 4 * `RAYS` channels follow. `dvcnn_lib.detection.maps` reads nuclei off
    the output. The `encoder` is `resnet18`, as in every saved model, or `resnet34`.
    """
    image = keras.Input((side, side, 3), name="image")
    stem, fine, middle, coarse = _encode(image, encoder)

    x = _convolution(coarse, DECODER_WIDTH, 1, 1, "top", "top_norm")
    detail = layers.Conv2D(DECODER_WIDTH, 2, 2, name="detail")(stem)  # what the pooling loses
    skip = layers.Conv2D(DECODER_WIDTH, 1, name="skip1")(middle)
    x = _merge([skip, layers.UpSampling2D(2)(x)], "up1")
    skip = layers.Conv2D(DECODER_WIDTH, 1, name="skip0")(fine)
    x = _merge([skip, layers.UpSampling2D(2)(x), detail], "up0")

    small = keras.initializers.RandomNormal(stddev=0.01)
    rare = keras.initializers.Constant(RARE_LOGIT)
    near_width = DECODER_WIDTH if outlines else DECODER_WIDTH // 2
    near = layers.Conv2D(near_width, 3, padding="same", activation="relu", name="near")(x)
    centres = layers.Conv2D(
        CELLS, 1, kernel_initializer=small, bias_initializer=rare, name="centres"
    )(near)
    classes = layers.Conv2D(CELLS * n_classes, 1, kernel_initializer=small, name="scores")(x)
    heads = [centres, classes]
    if outlines:
        usual = keras.initializers.Constant(USUAL_LOG_RAY)
        rays = layers.Conv2D(
            CELLS * RAYS, 1, kernel_initializer=small, bias_initializer=usual, name="rays"
        )
        heads.append(rays(near))
    logits = layers.Concatenate(dtype="float32")(heads)
    return keras.Model(image, logits, name="context")


def has_outlines(network: keras.Model) -> bool:
    """Whether a `context` network was built with `outlines`."""
    return any(layer.name == "rays" for layer in network.layers)
