"""The networks that the paper compares itself with."""

import keras
from keras import layers

from dvcnn_lib.models.architecture import LOCAL
from dvcnn_lib.models.dvcnn import scores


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
