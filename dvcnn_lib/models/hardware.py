"""The fast path: bfloat16 and XLA, each only on the hardware where it helps."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import keras

BFLOAT16_COMPUTE_CAPABILITY = 8  # NVIDIA's Ampere and later
#: The instructions that make bfloat16 fast, by the processor's maker. Intel's processors may have
#: `avx512_bf16` without AMX, as in some virtual machines, and float32 is then the faster.
FAST_BFLOAT16_FLAG = {"AuthenticAMD": "avx512_bf16", "GenuineIntel": "amx_bf16"}


@cache
def has_gpu() -> bool:
    """Whether the back end sees a GPU."""
    return any("gpu" in device.lower() for device in keras.distribution.list_devices())


def uses_xla() -> bool:
    """XLA slows TensorFlow down on a processor. JAX, without it, runs one operation at a time."""
    return has_gpu() or keras.backend.backend() == "jax"


def _cpu(field: str) -> str:
    """A line of the processor's description. Only Linux has one."""
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return ""
    found = re.search(rf"^{field}\s*: (.*)$", info.read_text(), re.MULTILINE)
    return found[1] if found else ""


def _gpu(field: str) -> str:
    """A property of the first NVIDIA GPU, if there is one."""
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return "" if answer.returncode else answer.stdout.strip()


def _has_fast_bfloat16() -> bool:
    if has_gpu():
        return float(_gpu("compute_cap") or 0) >= BFLOAT16_COMPUTE_CAPABILITY
    # A processor's bfloat16 kernels are oneDNN's, which only TensorFlow uses.
    if keras.backend.backend() != "tensorflow" or os.getenv("TF_ENABLE_ONEDNN_OPTS") == "0":
        return False
    maker = _cpu("vendor_id")
    if maker not in FAST_BFLOAT16_FLAG:
        return False
    flags = _cpu("flags").split()
    return FAST_BFLOAT16_FLAG[maker] in flags


def fast_precision() -> str:
    """The fastest Keras dtype policy here. Emulated bfloat16 is far slower than float32."""
    return "mixed_bfloat16" if _has_fast_bfloat16() else "float32"


@contextmanager
def precision(policy: str) -> Iterator[None]:
    """Layers made inside this block compute in `policy`. Their weights stay float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def describe() -> dict[str, str | int | None]:
    """The hardware, for a run record."""
    return {
        "processor": _cpu("model name") or platform.machine(),
        "threads": int(os.getenv("TF_NUM_INTRAOP_THREADS", "0")) or os.cpu_count(),
        "gpu": _gpu("name") if has_gpu() else None,
    }
