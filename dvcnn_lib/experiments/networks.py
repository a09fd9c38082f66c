"""The untrained network of each of the book's models, from a run's configuration."""

import keras

from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.models import baselines, dvcnn, pretrained


def branch(config: Config) -> keras.Model:
    """The local or global branch that `config.model` names."""
    return dvcnn.branch(config.stage, len(config.classes), config.architecture)


def dual(config: Config) -> keras.Model:
    """Both branches, fused."""
    return dvcnn.untrained_dual(len(config.classes), config.architecture)


def softmax_cnn(config: Config) -> keras.Model:
    """The network of `sspp` and `nep`."""
    return baselines.softmax_cnn(len(config.classes))


def vgg16(config: Config) -> keras.Model:
    """VGG-16, with its ImageNet weights."""
    return pretrained.load_imagenet(baselines.vgg16(len(config.classes)), pretrained.VGG16)


def alexnet(config: Config) -> keras.Model:
    """AlexNet, with random weights."""
    return baselines.alexnet(len(config.classes))


def googlenet(config: Config) -> keras.Model:
    """GoogLeNet, with random weights."""
    return baselines.googlenet(len(config.classes))
