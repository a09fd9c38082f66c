"""`context`, our extension: one pass over an image gives maps of centres and classes.

The encoder is the first three stages of ResNet-18. A light decoder brings its wide view back
to every fourth pixel, where two heads each predict 2 x 2 cells of 2 px.
"""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from dvcnn_lib.models.hardware import has_gpu
from dvcnn_lib.models.normalization import BatchNorm
from dvcnn_lib.models.pretrained import imagenet_scaling

ENCODER = "timm/resnet18.tv_in1k"
_WIDTH = 64  # of the decoder


def _conv(x: KerasTensor, width: int, size: int, stride: int, conv: str, norm: str) -> KerasTensor:
    padding = "same"
    if (size, stride) == (3, 2):  # centre it on the pixel that the shortcut takes, as PyTorch does
        x, padding = layers.ZeroPadding2D(((1, 0), (1, 0)))(x), "valid"
    x = layers.Conv2D(width, size, stride, padding, use_bias=False, name=conv)(x)
    return BatchNorm(momentum=0.97, epsilon=1e-5, name=norm)(x)


def _residual(x: KerasTensor, width: int, name: str) -> KerasTensor:
    stride = width // x.shape[-1]
    y = layers.ReLU()(_conv(x, width, 3, stride, f"{name}_conv1", f"{name}_bn1"))
    y = _conv(y, width, 3, 1, f"{name}_conv2", f"{name}_bn2")
    if stride > 1:
        x = _conv(x, width, 1, stride, f"{name}_downsample_0", f"{name}_downsample_1")
    return layers.ReLU()(layers.Add()([y, x]))


def context(n_classes: int, side: int | None = None) -> keras.Model:
    """(H, W, 3) RGB -> (H/4, W/4, 4 + 4 * n_classes) logits. H and W are multiples of 16.

    Training needs a fixed `side`. `dvcnn_lib.detection.maps` reads nuclei off the output.
    """
    image = keras.Input((side, side, 3), name="image")
    stem = layers.ReLU()(_conv(imagenet_scaling()(image), 64, 7, 2, "conv1", "bn1"))
    x = layers.MaxPooling2D(3, 2, "same")(stem)
    stages = []
    for stage, width in enumerate((64, 128, 256), start=1):
        x = _residual(_residual(x, width, f"layer{stage}_0"), width, f"layer{stage}_1")
        stages.append(x)

    x = _conv(stages[2], _WIDTH, 1, 1, "top", "top_norm")
    detail = layers.Conv2D(_WIDTH, 2, 2, name="detail")(stem)  # what the pooling loses
    for stage, more in (1, []), (0, [detail]):
        skip = layers.Conv2D(_WIDTH, 1, name=f"skip{stage}")(stages[stage])
        x = layers.Add()([skip, layers.UpSampling2D(2)(x), *more])
        x = layers.ReLU()(_conv(x, _WIDTH, 3, 1, f"up{stage}", f"up{stage}_norm"))

    small = keras.initializers.RandomNormal(stddev=0.01)
    rare = keras.initializers.Constant(-3.0)
    near = layers.Conv2D(_WIDTH // 2, 3, padding="same", activation="relu", name="near")(x)
    centres = layers.Conv2D(4, 1, kernel_initializer=small, bias_initializer=rare, name="centres")(
        near
    )
    classes = layers.Conv2D(4 * n_classes, 1, kernel_initializer=small, name="scores")(x)
    return keras.Model(
        image, layers.Concatenate(dtype="float32")([centres, classes]), name="context"
    )


def scale_odds(model: keras.Model, factors: np.ndarray) -> None:
    """Multiply each class's odds by its factor, in the weights themselves."""
    bias = model.get_layer("scores").bias
    bias.assign(bias.numpy() + np.tile(np.log(factors), 4))


def _class_terms(targets: Any, logits: Any) -> tuple[Any, Any, Any]:
    """Each cell's class, whether it has one, and its class logits."""
    label = ops.reshape(targets[..., 4:], (-1,))
    scores = ops.reshape(logits[..., 4:], (-1, logits.shape[-1] // 4 - 1))
    return ops.cast(ops.relu(label), "int32"), ops.cast(label >= 0, "float32"), scores


def loss(targets: Any, logits: Any) -> Any:
    """Cross-entropy of the centre map everywhere, and of the class round labelled centres only."""
    label, known, scores = _class_terms(targets, logits)
    wanted = ops.one_hot(label, scores.shape[-1]) * 0.95 + 0.05 / scores.shape[-1]
    classes = -ops.sum(wanted * ops.log_softmax(scores), axis=-1)
    centres = ops.binary_crossentropy(targets[..., :4], logits[..., :4], from_logits=True)
    return 16 * ops.mean(centres) + ops.sum(classes * known) / ops.maximum(ops.sum(known), 1)


def accuracy(targets: Any, logits: Any) -> Any:
    """The share of the labelled cells whose class is right."""
    label, known, scores = _class_terms(targets, logits)
    right = ops.cast(ops.equal(ops.argmax(scores, axis=-1), label), "float32")
    return ops.sum(right * known) / ops.maximum(ops.sum(known), 1)


def compile_context(model: keras.Model) -> keras.Model:
    """AdamW on `loss`."""
    optimizer = keras.optimizers.AdamW(weight_decay=0.05, beta_2=0.99)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    model.compile(optimizer, loss, metrics=[accuracy], jit_compile=has_gpu())
    return model
