"""Layers of neural networks, in the kernels that tinygrad generates, checked against NumPy."""
import os

from jobs import chosen, require_close, steady

name = chosen(["tinygrad_convolution", "tinygrad_attention"])

os.environ |= {"DEV": "CL", "CACHELEVEL": "0"}
import numpy as np
from tinygrad import Tensor, TinyJit

rng = np.random.default_rng(1)
is_convolution = name == "tinygrad_convolution"
shapes = [(8, 32, 66, 66), (64, 32, 3, 3)] if is_convolution else [(8, 512, 64)] * 3
arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
tensors = [Tensor(array).realize() for array in arrays]


@TinyJit
def layer(first: Tensor, *rest: Tensor) -> Tensor:
    return (first.conv2d(*rest).relu() if is_convolution else first.scaled_dot_product_attention(*rest)).realize()


def reference() -> np.ndarray:
    if is_convolution:
        windows = np.lib.stride_tricks.sliding_window_view(arrays[0], (3, 3), (2, 3))
        return np.einsum("nchwij,ocij->nohw", windows, arrays[1], optimize=True).clip(0)
    weights = np.exp(arrays[0] @ arrays[1].transpose(0, 2, 1) / 8)
    return weights / weights.sum(2, keepdims=True) @ arrays[2]


seconds = steady(lambda: layer(*tensors).numpy())
require_close(layer(*tensors).numpy(), reference(), 1e-4)
print(seconds)
