"""ImageNet weights from the timm project, copied into Keras layers of the same names."""

import keras
import numpy as np

from dvcnn_lib.errors import InputError

_MEAN, _STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def imagenet_scaling() -> keras.layers.Rescaling:
    """RGB from 0 to 255 -> what those weights expect."""
    return keras.layers.Rescaling(
        (1 / 255 / _STD).tolist(), (-_MEAN / _STD).tolist(), name="rescale"
    )


def load_imagenet(model: keras.Model, repository: str) -> keras.Model:
    """Fill each layer of `model` whose name the Hugging Face `repository` knows."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError:
        raise InputError(
            "ImageNet weights need an extra: pip install '.[pretrained]' in the project's folder."
        ) from None

    tensors = load_file(hf_hub_download(repository, "model.safetensors"))
    for layer in model.layers:
        name = layer.name.replace("_", ".")
        parts = (f"{name}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        if found := [tensors[part] for part in parts if part in tensors]:
            # PyTorch keeps a kernel as (out, in, height, width).
            layer.set_weights([w.transpose(2, 3, 1, 0) if w.ndim == 4 else w for w in found])
    return model
