"""Batch normalisation that trains quickly in bfloat16 on a processor.

Keras's layer converts every map to float32 and lets autodiff walk through the mean and the
variance, which costs more than the convolutions do. This is the same function, with its
gradient written out in operations that have fast bfloat16 kernels.
"""

from typing import Any

import keras
from keras import ops

from dvcnn_lib.models.hardware import has_gpu

Tensor = Any


def _channel_mean(x: Tensor) -> Tensor:
    """(N, H, W, C) -> (C,) in float32. Pooling sums each sample in float32."""
    pooled = ops.average_pool(x, tuple(x.shape[1:3]), strides=tuple(x.shape[1:3]))
    return ops.mean(ops.cast(pooled, "float32"), axis=(0, 1, 2))


def _affine(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """`x * scale + shift` per channel, as a 1 x 1 convolution: one pass over `x`."""
    kernel = ops.eye(x.shape[-1]) * scale
    return ops.add(ops.conv(x, ops.cast(kernel[None, None], x.dtype)), ops.cast(shift, x.dtype))


@ops.custom_gradient
def _normalize(x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, std: Tensor) -> Any:
    scale = gamma / std

    def gradient(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, ...]:
        dy = args[0] if upstream is None else upstream
        count = ops.cast(ops.size(dy) // dy.shape[-1], "float32")
        d_beta = _channel_mean(dy)
        d_gamma = (_channel_mean(dy * x) - mean * d_beta) / std
        slope = -scale * d_gamma / std
        zero = ops.zeros_like(mean)
        dx = _affine(dy, scale, zero) + _affine(x, slope, -scale * d_beta - slope * mean)
        return dx, d_gamma * count, d_beta * count, zero, zero

    return _affine(x, scale, beta - mean * scale), gradient


class BatchNorm(keras.layers.BatchNormalization):
    """`keras.layers.BatchNormalization` for (N, H, W, C) maps, with the same weights."""

    def call(self, inputs: Tensor, training: bool | None = None, mask: None = None) -> Tensor:
        if has_gpu():  # XLA fuses Keras's own version well
            return super().call(inputs, training=training)
        gamma, beta = self.gamma * 1.0, self.beta * 1.0  # a custom gradient takes no variables
        if not (training and self.trainable):
            scale = gamma * ops.rsqrt(self.moving_variance + self.epsilon)
            return _affine(inputs, scale, beta - self.moving_mean * scale)
        x = ops.stop_gradient(inputs)
        mean = _channel_mean(x)
        variance = ops.relu(_channel_mean(x * x) - mean * mean)
        for moving, value in (self.moving_mean, mean), (self.moving_variance, variance):
            moving.assign(moving * self.momentum + value * (1 - self.momentum))
        return _normalize(inputs, gamma, beta, mean, ops.sqrt(variance + self.epsilon))
