"""The networks that the paper compares itself with."""

import keras
from keras import layers

from dvcnn_lib.models.architecture import GLOBAL, LOCAL
from dvcnn_lib.models.dvcnn import scores
from dvcnn_lib.models.pretrained import imagenet_scaling

VGG16 = "timm/vgg16.tv_in1k"


def softmax_cnn(n_classes: int) -> keras.Model:
    """The classifier of Sirinukunwattana et al. (2016), behind both `sspp` and `nep`."""
    patch = keras.Input((LOCAL, LOCAL, 3))
    x = layers.Rescaling(1 / 128, -1)(patch)
    for width, size in (36, 4), (48, 3):
        x = layers.MaxPooling2D(2)(layers.Conv2D(width, size, activation="relu")(x))
    x = layers.Flatten()(x)
    for _ in range(2):
        x = layers.Dropout(0.2)(layers.Dense(512, "relu")(x))
    return keras.Model(patch, scores(x, n_classes), name="sspp")


def vgg16(n_classes: int) -> keras.Model:
    """VGG-16's 13 convolutions on the 36 px patch, under a new softmax layer.

    Its ImageNet classifier expects 224 px and is left out.
    """
    patch = keras.Input((GLOBAL, GLOBAL, 3))
    x, index = imagenet_scaling()(patch), 0
    for width, depth in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(depth):
            x = layers.Conv2D(
                width, 3, padding="same", activation="relu", name=f"features_{index}"
            )(x)
            index += 2
        x, index = layers.MaxPooling2D(2)(x), index + 1
    return keras.Model(patch, scores(layers.Flatten()(x), n_classes), name="vgg16")
