"""The networks that the paper compares itself with. Each takes one patch."""

import keras
from keras import KerasTensor, layers

from dvcnn_lib.models.architecture import GLOBAL, LOCAL
from dvcnn_lib.models.dvcnn import softmax_layer
from dvcnn_lib.models.normalization import BatchNorm
from dvcnn_lib.models.pretrained import imagenet_scaling

VGG16_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convolutions
ENLARGEMENT = 2  # AlexNet's strides leave nothing of 36 px, so it and GoogLeNet see 72 px

#: Szegedy et al. 2015, table 1. A module's channels are: 1 x 1; before 3 x 3; 3 x 3; before
#: 5 x 5; 5 x 5; after the pooling.
GOOGLENET_STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


def softmax_cnn(n_classes: int) -> keras.Model:
    """The classifier of Sirinukunwattana et al. (2016) on 27 px, behind both `sspp` and `nep`."""
    patch = keras.Input((LOCAL, LOCAL, 3))
    x = layers.Rescaling(1 / 128, offset=-1)(patch)
    x = layers.Conv2D(36, 4, activation="relu")(x)
    x = layers.MaxPooling2D(2)(x)
    x = layers.Conv2D(48, 3, activation="relu")(x)
    x = layers.MaxPooling2D(2)(x)
    x = layers.Flatten()(x)
    for _ in range(2):
        dropout = layers.Dropout(0.2)
        x = dropout(layers.Dense(512, "relu")(x))
    return keras.Model(patch, softmax_layer(x, n_classes), name="sspp")


def vgg16(n_classes: int) -> keras.Model:
    """VGG-16's 13 convolutions on 36 px, under a new softmax layer, with random weights.

    Its ImageNet classifier expects 224 px and is left out.
    """
    patch = keras.Input((GLOBAL, GLOBAL, 3))
    x = imagenet_scaling()(patch)
    position = 0  # among PyTorch's layers, by which the ImageNet weights are named
    for width, convolutions in VGG16_BLOCKS:
        for _ in range(convolutions):
            name = f"features_{position}"
            x = layers.Conv2D(width, 3, padding="same", activation="relu", name=name)(x)
            position += 2  # a convolution and its ReLU
        x = layers.MaxPooling2D(2)(x)
        position += 1
    x = layers.Flatten()(x)
    return keras.Model(patch, softmax_layer(x, n_classes), name="vgg16")


def _enlarged(patch: KerasTensor) -> KerasTensor:
    x = imagenet_scaling()(patch)
    return layers.UpSampling2D(ENLARGEMENT, interpolation="bilinear")(x)


def alexnet(n_classes: int) -> keras.Model:
    """AlexNet, with the channels of its one-GPU form (Krizhevsky 2014), on an enlarged 36 px."""
    patch = keras.Input((GLOBAL, GLOBAL, 3))
    x = layers.Conv2D(64, 11, strides=4, padding="same", activation="relu")(_enlarged(patch))
    x = layers.MaxPooling2D(3, strides=2)(x)
    x = layers.Conv2D(192, 5, padding="same", activation="relu")(x)
    x = layers.MaxPooling2D(3, strides=2)(x)
    for width in (384, 256, 256):
        x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
    x = layers.MaxPooling2D(3, strides=2)(x)
    x = layers.Flatten()(x)
    for _ in range(2):
        x = layers.Dropout(0.5)(x)
        x = layers.Dense(4096, "relu")(x)
    return keras.Model(patch, softmax_layer(x, n_classes), name="alexnet")


def _normalised_convolution(x: KerasTensor, width: int, size: int, stride: int = 1) -> KerasTensor:
    x = layers.Conv2D(width, size, stride, padding="same", use_bias=False)(x)
    x = BatchNorm(momentum=0.9)(x)
    return layers.ReLU()(x)


def _inception(x: KerasTensor, widths: tuple[int, ...]) -> KerasTensor:
    width_1, before_3, width_3, before_5, width_5, after_pooling = widths
    paths = [
        _normalised_convolution(x, width_1, 1),
        _normalised_convolution(_normalised_convolution(x, before_3, 1), width_3, 3),
        _normalised_convolution(_normalised_convolution(x, before_5, 1), width_5, 5),
        _normalised_convolution(layers.MaxPooling2D(3, 1, "same")(x), after_pooling, 1),
    ]
    return layers.Concatenate()(paths)


def googlenet(n_classes: int) -> keras.Model:
    """GoogLeNet on an enlarged 36 px, with batch normalisation and no auxiliary classifiers."""
    patch = keras.Input((GLOBAL, GLOBAL, 3))
    x = _normalised_convolution(_enlarged(patch), 64, 7, stride=2)
    x = layers.MaxPooling2D(3, strides=2, padding="same")(x)
    x = _normalised_convolution(x, 64, 1)
    x = _normalised_convolution(x, 192, 3)
    for stage in GOOGLENET_STAGES:
        x = layers.MaxPooling2D(3, strides=2, padding="same")(x)
        for widths in stage:
            x = _inception(x, widths)
    x = layers.GlobalAveragePooling2D()(x)
    x = layers.Dropout(0.4)(x)
    return keras.Model(patch, softmax_layer(x, n_classes), name="googlenet")
