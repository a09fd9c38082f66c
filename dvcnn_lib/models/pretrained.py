"""ImageNet weights from the timm project, copied into Keras layers of the same names."""

from typing import NamedTuple

import keras
import numpy as np

from dvcnn_lib.errors import InputError

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])  # of red, green and blue, from 0 to 1
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
PYTORCH_PARTS = ("weight", "bias", "running_mean", "running_var")  # in the order of Keras's


class Weights(NamedTuple):
    """A Hugging Face repository, at the commit that our records used."""

    repository: str
    revision: str


RESNET18 = Weights("timm/resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807")
RESNET34 = Weights("timm/resnet34.a1_in1k", "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf")
ENCODERS = {"resnet18": RESNET18, "resnet34": RESNET34}
VGG16 = Weights("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")


def imagenet_scaling() -> keras.layers.Rescaling:
    """A layer from RGB of 0 to 255 to what those weights expect."""
    scale = 1 / 255 / IMAGENET_DEVIATION
    offset = -IMAGENET_MEAN / IMAGENET_DEVIATION
    return keras.layers.Rescaling(scale.tolist(), offset.tolist(), name="rescale")


def _as_in_keras(tensor: np.ndarray) -> np.ndarray:
    """PyTorch keeps a kernel as (out, in, height, width), and Keras as (height, width, in, out)."""
    return tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor


def load_imagenet(model: keras.Model, weights: Weights) -> keras.Model:
    """Download `weights`, and fill each layer of `model` whose name they know. Returns `model`."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError:
        raise InputError(
            "ImageNet weights need an extra: pip install '.[pretrained]' in the project's folder."
        ) from None

    file = hf_hub_download(weights.repository, "model.safetensors", revision=weights.revision)
    tensors = load_file(file)
    for layer in model.layers:
        keys = [f"{layer.name.replace('_', '.')}.{part}" for part in PYTORCH_PARTS]
        found = [_as_in_keras(tensors[key]) for key in keys if key in tensors]
        if found:
            layer.set_weights(found)
    return model
