"""Batch normalisation that trains quickly on a processor.

Keras's layer converts every map to float32 and lets autodiff walk through the mean and the
variance, which costs more than the convolutions do. TensorFlow has one kernel for the same
function, and one for its gradient.
"""

from typing import Any

import keras
from keras import ops

from dvcnn_lib.models.hardware import has_gpu


class BatchNorm(keras.layers.BatchNormalization):
    """`keras.layers.BatchNormalization` for (N, H, W, C) maps, with the same weights."""

    def call(self, inputs: Any, training: bool | None = None, mask: None = None) -> Any:
        if has_gpu() or keras.backend.backend() != "tensorflow":  # XLA fuses Keras's own well
            return super().call(inputs, training=training)
        import tensorflow as tf

        learning = bool(training and self.trainable)
        outputs, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=inputs,
            scale=self.gamma,
            offset=self.beta,
            mean=[] if learning else self.moving_mean,
            variance=[] if learning else self.moving_variance,
            epsilon=self.epsilon,
            is_training=learning,
        )
        if learning:
            count = ops.cast(ops.size(inputs) // inputs.shape[-1], "float32")
            self._move(self.moving_mean, mean)
            self._move(self.moving_variance, unbiased_variance * (1 - 1 / count))
        return outputs

    def _move(self, average: keras.Variable, value: Any) -> None:
        average.assign(average * self.momentum + value * (1 - self.momentum))
